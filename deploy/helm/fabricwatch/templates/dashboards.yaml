{{- if .Values.dashboards.enabled }}
{{- $files := .Files.Glob "files/dashboards/*.json" }}
{{- if not $files }}
{{- fail "files/dashboards is a link: install from a whole clone, or a package" }}
{{- end }}
{{- /* One for each, since together they near the size that `kubectl apply` allows. */}}
{{- range $path, $_ := $files }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "fabricwatch.name" $ }}-dashboard-{{ base $path | trimPrefix "fabricwatch-" | trimSuffix ".json" }}
  labels:
    {{- include "fabricwatch.labels" (list $ "dashboard") | nindent 4 }}
    {{- with $.Values.dashboards.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  {{- ($.Files.Glob $path).AsConfig | nindent 2 }}
{{- end }}
{{- end }}
