apiVersion: v1
kind: Service
metadata:
  name: checkrein
spec:
  ports:
    - {name: agents, port: 4100, targetPort: agents}
---
apiVersion: v1
kind: Service
metadata:
  name: checkrein-admin
spec:
  ports:
    - {name: admin, port: 4101, targetPort: admin}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: checkrein
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: checkrein}
