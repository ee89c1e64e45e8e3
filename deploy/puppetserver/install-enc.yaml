apiVersion: apps/v1
kind: Deployment
metadata:
  name: puppetserver
spec:
  template:
    spec:
      initContainers:
        - name: install-encapi-enc
          image: busybox:1.37
          command: [install, -m, "0755", /encapi/encapi-enc, /opt/bin/encapi-enc]
          volumeMounts:
            - { name: encapi-enc-source, mountPath: /encapi, readOnly: true }
            - { name: encapi-enc, mountPath: /opt/bin }
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: { type: RuntimeDefault }
            capabilities:
              drop: [ALL]
      containers:
        - name: puppetserver
          volumeMounts:
            # The one file, so that the old ENC in /opt/bin stays there for a rollback.
            - { name: encapi-enc, mountPath: /opt/bin/encapi-enc, subPath: encapi-enc, readOnly: true }
      volumes:
        - name: encapi-enc-source
          configMap: { name: puppet-encapi-enc }
        - name: encapi-enc
          emptyDir: {}
