# For deploy/puppetserver. It lies here because kustomize reads no file outside a kustomization's own folder.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
configMapGenerator:
  - name: encapi-scripts-to-embed
    files: [encapi-enc, encapi-autosign, terminus=lib/puppet/indirector/node/encapi.rb]
