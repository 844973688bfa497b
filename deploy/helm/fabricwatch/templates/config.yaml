# A secret, since a webhook's URL may hold one.
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "fabricwatch.name" . }}-config
  labels: {{- include "fabricwatch.labels" (list . "collector") | nindent 4 }}
stringData:
  collector.yaml: |
    {{- include "fabricwatch.config" . | nindent 4 }}
