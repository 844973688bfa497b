{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels:
    {{- include "fabricwatch.labels" (list . "collector") | nindent 4 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "fabricwatch.labels" (list . "collector") | nindent 6 }}
  endpoints:
    - port: web
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        # The rules look for this prefix, and a pod's address would start new series at every restart.
        - {targetLabel: job, replacement: fabricwatch/{{ .Release.Namespace }}/{{ .Release.Name }}}
        - {targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
      {{- if not .Values.insecure }}
      scheme: https
      authorization:
        credentials: {name: {{ quote .Values.collector.tokenSecret }}, key: read}
      tlsConfig:
        serverName: {{ include "fabricwatch.host" . }}
        ca:
          secret: {name: {{ quote .Values.collector.tlsSecret }}, key: ca.crt}
      {{- end }}
{{- end }}
