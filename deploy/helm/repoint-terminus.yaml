# In place of repoint.yaml, this makes the terminus the classifier. Add it after values.yaml once `encapi gate` is open.
# The image runs these scripts in the order of their names, so this one overrides any of yours that sets the old ENC.
puppetserver:
  customentrypoints:
    configmaps:
      zz-encapi-repoint.sh: |
        #!/bin/sh
        set -e
        terminus=${ENCAPI_RUBY_LOAD_PATH:-/opt/puppetlabs/puppet/lib/ruby/vendor_ruby}/puppet/indirector/node/encapi.rb
        [ -s "$terminus" ] || { echo "$terminus is missing; give helm encapi's values.yaml too" >&2 && exit 1; }
        # A server that has been repointed must be able to start while encapi is down.
        [ "$(puppet config print --section server node_terminus)" != encapi ] || exit 0
        puppetserver ruby "$terminus"
        puppet config set --section server node_terminus encapi
