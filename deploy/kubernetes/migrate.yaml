apiVersion: batch/v1
kind: Job
metadata:
  name: hyac-env-migrate
spec:
  # A Job cannot be changed, so it has to be gone before the next release is applied.
  ttlSecondsAfterFinished: 300
  template:
    metadata:
      labels: {app.kubernetes.io/name: hyac-env, app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
        - name: migrate
          image: hyac-env:0.1.0
          command: [hyac-env, migrate]
          envFrom: [{configMapRef: {name: hyac-env}}, {secretRef: {name: hyac-env}}]
          volumeMounts: [{name: tmp, mountPath: /tmp}]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources: {requests: {cpu: 100m, memory: 192Mi}, limits: {memory: 1Gi}}
