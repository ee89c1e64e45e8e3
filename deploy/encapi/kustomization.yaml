apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: encapi
labels:
  - pairs: { app.kubernetes.io/name: encapi }
    includeSelectors: true
resources:
  - namespace.yaml
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
# Set newName to where you pushed the image.
images:
  - { name: encapi, newTag: 0.2.0 }
