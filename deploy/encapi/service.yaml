apiVersion: v1
kind: Service
metadata:
  name: encapi
spec:
  ports:
    - { name: http, port: 80, targetPort: http }
