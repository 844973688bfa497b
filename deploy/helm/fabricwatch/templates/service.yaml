apiVersion: v1
kind: Service
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels: {{- include "fabricwatch.labels" (list . "collector") | nindent 4 }}
spec:
  type: {{ .Values.collector.serviceType }}
  selector: {{- include "fabricwatch.labels" (list . "collector") | nindent 4 }}
  ports:
    - {name: web, port: 9470, targetPort: web}
    - {name: agents, port: 9471, targetPort: agents}
