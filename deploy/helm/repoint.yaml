# Add this after values.yaml once `encapi gate` is open. The image runs these scripts in the order of their names, so
# this one overrides any of yours that sets the old ENC.
puppetserver:
  customentrypoints:
    configmaps:
      zz-encapi-repoint.sh: |
        #!/bin/sh
        set -e
        enc=$(dirname "$0")/encapi-enc
        [ -x "$enc" ] || { echo "$enc is missing; give helm encapi's values.yaml too" >&2 && exit 1; }
        puppet config set --section server external_nodes "$enc"
        puppet config set --section server node_terminus exec
