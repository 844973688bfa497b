{{- if .Values.kubernetes.enabled }}
{{- $name := include "fabricwatch.name" . }}
{{- /* Roles of the whole cluster have no namespace, so their names carry it. */}}
{{- $role := printf "%s:%s" .Release.Namespace $name }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "fabricwatch.labels" (list . "collector") | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ quote $role }}
  labels: {{- include "fabricwatch.labels" (list . "collector") | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  {{- if .Values.kubernetes.nodeCondition }}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ quote $role }}
  labels: {{- include "fabricwatch.labels" (list . "collector") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}
{{- else if .Values.kubernetes.nodeCondition }}
{{- fail "kubernetes.nodeCondition needs kubernetes.enabled" }}
{{- end }}
