{{- $collector := .Values.collector }}
{{- $scheme := ternary "HTTP" "HTTPS" .Values.insecure }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "fabricwatch.name" . }}
  labels: {{- include "fabricwatch.labels" (list . "collector") | nindent 4 }}
spec:
  # A second replica would see only some of the agents.
  replicas: 1
  serviceName: {{ include "fabricwatch.name" . }}
  selector:
    matchLabels: {{- include "fabricwatch.labels" (list . "collector") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "fabricwatch.labels" (list . "collector") | nindent 8 }}
      annotations:
        checksum/config: {{ include "fabricwatch.config" . | sha256sum | quote }}
    spec:
      {{- include "fabricwatch.pod" . | nindent 6 }}
      automountServiceAccountToken: {{ .Values.kubernetes.enabled }}
      {{- if .Values.kubernetes.enabled }}
      serviceAccountName: {{ include "fabricwatch.name" . }}
      {{- end }}
      nodeSelector: {{ toJson $collector.nodeSelector }}
      tolerations: {{ toJson $collector.tolerations }}
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: {{ include "fabricwatch.image" . | quote }}
          args: [serve, --config, /etc/fabricwatch/config/collector.yaml]
          ports:
            - {name: web, containerPort: 9470}
            - {name: agents, containerPort: 9471}
          startupProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            periodSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: web, scheme: {{ $scheme }}}
            timeoutSeconds: 10
          resources: {{ toJson $collector.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/fabricwatch}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/fabricwatch/config, readOnly: true}
            {{- if not .Values.insecure }}
            - {name: tls, mountPath: /etc/fabricwatch/tls, readOnly: true}
            - {name: tokens, mountPath: /etc/fabricwatch/tokens, readOnly: true}
            {{- end }}
            {{- if $collector.topologyConfigMap }}
            - {name: topology, mountPath: /etc/fabricwatch/topology, readOnly: true}
            {{- end }}
            {{- range $index, $name := $collector.extraSecrets }}
            - {name: extra-{{ $index }}, mountPath: /etc/fabricwatch/secrets/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - name: config
          secret: {secretName: {{ include "fabricwatch.name" . }}-config}
        {{- if not .Values.insecure }}
        - name: tls
          secret:
            secretName: {{ required "set collector.tlsSecret, or insecure=true for a trial" $collector.tlsSecret | quote }}
        - name: tokens
          secret:
            secretName: {{ required "set collector.tokenSecret, or insecure=true for a trial" $collector.tokenSecret | quote }}
        {{- end }}
        {{- with $collector.topologyConfigMap }}
        - name: topology
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- range $index, $name := $collector.extraSecrets }}
        - name: extra-{{ $index }}
          secret: {secretName: {{ quote $name }}}
        {{- end }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $collector.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $collector.storage.size }}}
