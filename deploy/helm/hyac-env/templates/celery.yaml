apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
spec:
  replicas: 1
  # A volume for backups can usually be attached to one node only. Sweeps catch up after the gap.
  strategy: {type: Recreate}
  selector:
    matchLabels: {{ include "hyac-env.labels" (list . "worker") }}
  template:
    {{- include "hyac-env.pod" (list . "worker") | nindent 4 }}
          command: [celery, --app, hyac_site.celery, worker, --pool, threads, --concurrency, "8"]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-beat
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{ include "hyac-env.labels" (list . "beat") }}
  template:
    {{- include "hyac-env.pod" (list . "beat") | nindent 4 }}
          command: [celery, --app, hyac_site.celery, beat, --schedule, /tmp/beat]
