apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate{{ if gt .Release.Revision 1 }}-{{ .Release.Revision }}{{ end }}
spec:
  # A Job cannot be changed, so it has to be gone before another of its name is applied.
  ttlSecondsAfterFinished: 300
  template:
    {{- include "hyac-env.pod" (list . "migrate") | nindent 4 }}
          command: [hyac-env, migrate]
