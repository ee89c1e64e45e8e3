# Makes the server of deploy/encapi speak HTTPS on port 443, with the certificate in the Secret encapi-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: { kind: Service, name: encapi }
    patch: |
      - { op: replace, path: /spec/ports/0, value: { name: https, port: 443, targetPort: http } }
  - target: { kind: Deployment, name: encapi }
    patch: |
      kind: Deployment
      metadata: { name: any }
      spec:
        template:
          spec:
            containers:
              - name: encapi
                env:
                  - { name: ENCAPI_TLS_CERT, value: /etc/encapi/tls/tls.crt }
                  - { name: ENCAPI_TLS_KEY, value: /etc/encapi/tls/tls.key }
                # Whole folders, because Kubernetes does not renew a file that is mounted with subPath.
                volumeMounts:
                  - { name: tls, mountPath: /etc/encapi/tls, readOnly: true }
                  - { name: puppet-ca, mountPath: /etc/encapi/puppet, readOnly: true }
                startupProbe: { httpGet: { scheme: HTTPS } }
                livenessProbe: { httpGet: { scheme: HTTPS } }
                readinessProbe: { httpGet: { scheme: HTTPS } }
            volumes:
              - name: tls
                secret: { secretName: encapi-tls }
              # For ENCAPI_TLS_CLIENT_CA. The files lie as in Puppet's ssldir, so the server finds the CRL by itself.
              - name: puppet-ca
                configMap:
                  name: encapi-puppet-ca
                  optional: true
                  items:
                    - { key: ca.pem, path: certs/ca.pem }
                    - { key: crl.pem, path: crl.pem }
