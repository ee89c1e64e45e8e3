apiVersion: v1
kind: Namespace
metadata:
  name: encapi
  labels:
    pod-security.kubernetes.io/enforce: restricted
