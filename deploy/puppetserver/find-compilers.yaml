# Gives each compiler the label encapi/compiler=true, with its server as the first container.
#
# A workload named puppetserver* is a compiler if it has a container named puppetserver. Kustomize cannot select by
# container, so a placeholder of that name is put first. A merge then replaces it with the real one, if there is one.
apiVersion: builtin
kind: PatchTransformer
metadata: { name: add-placeholder }
target: { kind: Deployment|StatefulSet, name: puppetserver.*, labelSelector: encapi/compiler!=false }
patch: |
  - { op: copy, from: /spec/template/spec/containers, path: /originalContainers }
  - { op: add, path: /spec/template/spec/containers/0, value: { name: puppetserver, image: placeholder } }
---
apiVersion: builtin
kind: PatchTransformer
metadata: { name: merge-placeholder }
target: { kind: Deployment|StatefulSet, name: puppetserver.*, labelSelector: encapi/compiler!=false }
patch: |
  kind: Deployment
  metadata: { name: any, annotations: { encapi/first-image: unknown } }
  spec: { template: { spec: { containers: [{ name: puppetserver }] } } }
---
apiVersion: builtin
kind: PatchTransformer
metadata: { name: note-first-image }
target: { annotationSelector: encapi/first-image }
patch: |
  - { op: copy, from: /spec/template/spec/containers/0/image, path: /metadata/annotations/encapi~1first-image }
---
apiVersion: builtin
kind: PatchTransformer
metadata: { name: restore-other-workloads }
target: { annotationSelector: encapi/first-image=placeholder }
patch: |
  - { op: move, from: /originalContainers, path: /spec/template/spec/containers }
  - { op: remove, path: /metadata/annotations/encapi~1first-image }
---
apiVersion: builtin
kind: PatchTransformer
metadata: { name: label-by-container }
target: { annotationSelector: encapi/first-image }
patch: |
  kind: Deployment
  metadata: { name: any, labels: { encapi/compiler: "true" } }
---
apiVersion: builtin
kind: PatchTransformer
metadata: { name: remove-notes }
target: { annotationSelector: encapi/first-image }
patch: |
  - { op: remove, path: /originalContainers }
  - { op: remove, path: /metadata/annotations/encapi~1first-image }
---
# The Helm chart names the server's container after the release, and always puts it first.
apiVersion: builtin
kind: PatchTransformer
metadata: { name: label-by-name }
target:
  kind: Deployment|StatefulSet
  name: (.*-)?(puppet|openvox)server(-.*)?-(master|compiler)s?|openvoxserver
  # The charts of these two also end a name in -master.
  labelSelector: encapi/compiler!=false,app.kubernetes.io/name notin (postgresql,redis)
patch: |
  kind: Deployment
  metadata: { name: any, labels: { encapi/compiler: "true" } }
