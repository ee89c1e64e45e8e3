# Puts /opt/bin/encapi-enc into the container `puppetserver` of every workload whose name starts with
# puppetserver. It changes no classification until puppet.conf names the script.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../puppet
patches:
  - path: install-enc.yaml
    target: { kind: Deployment|StatefulSet, name: puppetserver.* }
