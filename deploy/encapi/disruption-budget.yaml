apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: encapi
spec:
  minAvailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: encapi }
