apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkrein
spec:
  replicas: 2
  # Scale to 0 before changing to a release that migrates the store, or old pods would go on using it.
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "4101"}
    spec:
      # Otherwise the Service would set CHECKREIN_PORT to a URL.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 135
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      # As a restartable init container (Kubernetes 1.29), it starts before the proxy and outlives its last stream.
      initContainers:
        - name: sidecar
          image: checkrein
          restartPolicy: Always
          args: [policy, serve, /etc/checkrein/policy.yaml, --port, "8181"]
          startupProbe:
            exec:
              command: [python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8181/health')"]
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          volumeMounts:
            - {name: policy, mountPath: /etc/checkrein, readOnly: true}
          resources:
            requests: {cpu: 50m, memory: 96Mi}
            limits: {memory: 512Mi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: proxy
          image: checkrein
          args: [serve, --policy, /etc/checkrein/policy.yaml, --sidecar, "http://127.0.0.1:8181", --require-key]
          envFrom:
            - secretRef: {name: checkrein}
          env:
            # Named one by one, so that a pod without them fails, and does not start with a store or token of its own.
            - name: CHECKREIN_STORE
              valueFrom: {secretKeyRef: {name: checkrein, key: CHECKREIN_STORE}}
            - name: CHECKREIN_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: checkrein, key: CHECKREIN_ADMIN_TOKEN}}
            # The baseline and the teams. As a variable, it reaches `checkrein keys` in the pod too.
            - {name: CHECKREIN_CONFIG, value: /etc/checkrein/config.yaml}
            - {name: CHECKREIN_RETENTION, value: 90d}
          ports:
            - {name: agents, containerPort: 4100}
            - {name: admin, containerPort: 4101}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # The Service goes on sending requests for a moment after the pod is told to stop.
            preStop:
              exec:
                command: [sleep, "5"]
          volumeMounts:
            - {name: policy, mountPath: /etc/checkrein, readOnly: true}
            - {name: scratch, mountPath: /tmp}
          resources:
            requests: {cpu: 250m, memory: 192Mi}
            limits: {memory: 1Gi}
          securityContext: *confined
      volumes:
        - name: policy
          configMap: {name: checkrein-policy}
        - name: scratch
          emptyDir: {}
