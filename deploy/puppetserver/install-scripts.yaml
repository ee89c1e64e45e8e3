# Installs the scripts and the terminus in the first container of each compiler.
#
# A merge finds a container by its name, so the container has a known name while the merge runs.
apiVersion: builtin
kind: PatchTransformer
metadata: { name: rename-container }
target: { kind: Deployment|StatefulSet, labelSelector: encapi/compiler=true }
patch: |
  - { op: move, from: /spec/template/spec/containers/0/name, path: /originalContainerName }
  - { op: add, path: /spec/template/spec/containers/0/name, value: encapi-compiler }
---
apiVersion: builtin
kind: PatchTransformer
metadata: { name: mount-scripts }
target: { kind: Deployment|StatefulSet, labelSelector: encapi/compiler=true }
patch: |
  kind: Deployment
  metadata: { name: any }
  spec:
    template:
      spec:
        initContainers:
          - name: install-encapi-enc
            image: busybox:1.37
            command: [install, -m, "0755", /encapi/encapi-enc, /encapi/encapi-autosign, /encapi/terminus, /opt/bin/]
            volumeMounts:
              - { name: encapi-enc-source, mountPath: /encapi, readOnly: true }
              - { name: encapi-enc, mountPath: /opt/bin }
            # Requests default to the limits, which satisfies a quota on either.
            resources:
              limits: { cpu: 100m, memory: 64Mi }
            securityContext:
              runAsNonRoot: true
              runAsUser: 65534
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              seccompProfile: { type: RuntimeDefault }
              capabilities:
                drop: [ALL]
        containers:
          - name: encapi-compiler
            # So that a patch can add settings to the list.
            env: []
            volumeMounts:
              # Single files, so that the old ENC in /opt/bin stays there for a rollback.
              - { name: encapi-enc, mountPath: /opt/bin/encapi-enc, subPath: encapi-enc, readOnly: true }
              - { name: encapi-enc, mountPath: /opt/bin/encapi-autosign, subPath: encapi-autosign, readOnly: true }
              - name: encapi-enc
                mountPath: /opt/puppetlabs/puppet/lib/ruby/vendor_ruby/puppet/indirector/node/encapi.rb
                subPath: terminus
                readOnly: true
              - { name: encapi-pod-cache, mountPath: /opt/encapi/cache }
        volumes:
          - name: encapi-enc-source
            downwardAPI:
              items:
                - path: encapi-enc
                  fieldRef: { fieldPath: "metadata.annotations['encapi/encapi-enc']" }
                - path: encapi-autosign
                  fieldRef: { fieldPath: "metadata.annotations['encapi/encapi-autosign']" }
                - path: terminus
                  fieldRef: { fieldPath: "metadata.annotations['encapi/terminus']" }
          - name: encapi-enc
            emptyDir: {}
          - name: encapi-pod-cache
            emptyDir: {}
---
apiVersion: builtin
kind: PatchTransformer
metadata: { name: restore-container-name }
target: { kind: Deployment|StatefulSet, labelSelector: encapi/compiler=true }
patch: |
  - { op: move, from: /originalContainerName, path: /spec/template/spec/containers/0/name }
---
# The scripts travel in the Pod's annotations. A ConfigMap would have to be in the namespace of each workload, which a
# component cannot know.
apiVersion: builtin
kind: ReplacementTransformer
metadata: { name: embed-scripts }
replacements:
  - source: { kind: ConfigMap, name: encapi-scripts-to-embed, fieldPath: data.encapi-enc }
    targets:
      - select: { labelSelector: encapi/compiler=true, group: apps }
        fieldPaths: [spec.template.metadata.annotations.encapi/encapi-enc]
        options: { create: true }
  - source: { kind: ConfigMap, name: encapi-scripts-to-embed, fieldPath: data.encapi-autosign }
    targets:
      - select: { labelSelector: encapi/compiler=true, group: apps }
        fieldPaths: [spec.template.metadata.annotations.encapi/encapi-autosign]
        options: { create: true }
  - source: { kind: ConfigMap, name: encapi-scripts-to-embed, fieldPath: data.terminus }
    targets:
      - select: { labelSelector: encapi/compiler=true, group: apps }
        fieldPaths: [spec.template.metadata.annotations.encapi/terminus]
        options: { create: true }
---
apiVersion: builtin
kind: PatchTransformer
metadata: { name: drop-config-map }
target: { kind: ConfigMap, name: encapi-scripts-to-embed }
patch: |
  kind: ConfigMap
  metadata: { name: any }
  $patch: delete
