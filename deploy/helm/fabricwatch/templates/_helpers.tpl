{{- define "fabricwatch.name" -}}
{{- ternary .Release.Name (printf "%s-fabricwatch" .Release.Name) (contains "fabricwatch" .Release.Name) | trunc 46 | trimSuffix "-" -}}
{{- end -}}

{{- define "fabricwatch.host" -}}
{{ include "fabricwatch.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "fabricwatch.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}

{{/* Takes the root context and a component. */}}
{{- define "fabricwatch.labels" -}}
app.kubernetes.io/name: fabricwatch
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "fabricwatch.pod" -}}
{{- /* Service links would set FABRICWATCH_* variables, which the collector reads as settings. */ -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
{{- end -}}

{{- define "fabricwatch.config" -}}
{{- $grpc := dict "listen" "0.0.0.0:9471" -}}
{{- $http := dict "listen" "0.0.0.0:9470" "external_url" (printf "%s://%s:9470" (ternary "http" "https" .Values.insecure) (include "fabricwatch.host" .)) -}}
{{- if not .Values.insecure -}}
  {{- $tls := dict "cert" "/etc/fabricwatch/tls/tls.crt" "key" "/etc/fabricwatch/tls/tls.key" -}}
  {{- $_ := set $grpc "tls" (merge (dict "client_ca" "/etc/fabricwatch/tls/ca.crt") $tls) -}}
  {{- $_ = set $http "tls" $tls -}}
  {{- $_ = set $http "read_token_file" "/etc/fabricwatch/tokens/read" -}}
  {{- $_ = set $http "write_token_file" "/etc/fabricwatch/tokens/write" -}}
{{- end -}}
{{- $config := dict "data_dir" "/var/lib/fabricwatch" "insecure" .Values.insecure "grpc" $grpc "http" $http -}}
{{- if .Values.collector.topologyConfigMap -}}
  {{- $files := list -}}
  {{- range .Values.collector.topologyFiles -}}
    {{- $files = append $files (printf "/etc/fabricwatch/topology/%s" .) -}}
  {{- end -}}
  {{- $_ := set $config "topology" $files -}}
{{- end -}}
{{- if .Values.kubernetes.enabled -}}
  {{- $account := "/var/run/secrets/kubernetes.io/serviceaccount" -}}
  {{- $_ := set $config "kubernetes" (dict "service_account" $account "node_condition" .Values.kubernetes.nodeCondition) -}}
{{- end -}}
{{- toYaml (mergeOverwrite $config (deepCopy .Values.collector.config)) -}}
{{- end -}}
