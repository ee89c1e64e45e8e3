# Puts encapi-enc and encapi-autosign into /opt/bin of each compiler, and the terminus on its ruby-load-path. It changes
# no classification until puppet.conf names one of them. docs/kubernetes.md says which workloads count as compilers, and
# how to give settings.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../puppet
transformers:
  - find-compilers.yaml
  - install-scripts.yaml
