apiVersion: apps/v1
kind: Deployment
metadata:
  name: encapi
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: encapi }
      containers:
        - name: encapi
          image: encapi
          ports:
            - { name: http, containerPort: 8000 }
          env:
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: encapi, key: database-url }
            - name: ENCAPI_WRITE_TOKEN
              valueFrom:
                secretKeyRef: { name: encapi, key: write-token, optional: true }
            - { name: ENCAPI_SNAPSHOT_DIR, value: /var/lib/encapi/snapshot }
          volumeMounts:
            - { name: state, mountPath: /var/lib/encapi }
            - { name: database-ca, mountPath: /etc/encapi/database, readOnly: true }
          # It listens once it has migrated and loaded the estate.
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          # Never the database: a restart would not bring it back, and would interrupt lookups.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            # Requests keep coming until the Service has dropped the pod.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { cpu: "2", memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        # It outlives a restart of the container, but not the pod.
        - name: state
          emptyDir: {}
        # For sslrootcert in the database URL, if a private CA has issued the database's certificate.
        - name: database-ca
          secret: { secretName: encapi-database-ca, optional: true }
