{{- $agent := .Values.agent }}
{{- $ber := $agent.readInfiniBandBer }}
{{- $root := or $agent.readModules $ber $agent.readKernelLog }}
{{- $capabilities := compact (list (ternary "NET_ADMIN" "" $agent.readModules) (ternary "SYS_ADMIN" "" $ber)) }}
{{- if $agent.enabled }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "fabricwatch.name" . }}-agent
  labels: {{- include "fabricwatch.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "fabricwatch.labels" (list . "agent") | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {{- include "fabricwatch.labels" (list . "agent") | nindent 8 }}
      {{- if $ber }}
      # Before Kubernetes 1.30 this stands for appArmorProfile.
      annotations: {container.apparmor.security.beta.kubernetes.io/agent: unconfined}
      {{- end }}
    spec:
      {{- include "fabricwatch.pod" . | nindent 6 }}
      automountServiceAccountToken: false
      nodeSelector: {{ toJson $agent.nodeSelector }}
      tolerations: {{ toJson $agent.tolerations }}
      # Only in the host's network namespace do /sys and ethtool show the host's NICs.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- with $agent.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      securityContext:
        runAsNonRoot: {{ not $root }}
        runAsUser: {{ ternary 0 10001 $root }}
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: {{ include "fabricwatch.image" . | quote }}
          args:
            - agent
            - --collector={{ include "fabricwatch.host" . }}:9471
            - --device=$(NODE_NAME)
            {{- if not .Values.insecure }}
            - --tls-ca=/etc/fabricwatch/tls/ca.crt
            - --tls-cert=/etc/fabricwatch/tls/tls.crt
            - --tls-key=/etc/fabricwatch/tls/tls.key
            {{- end }}
            {{- range $agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- if $agent.runtimeClassName }}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- end }}
          resources: {{ toJson $agent.resources }}
          securityContext:
            allowPrivilegeEscalation: {{ or $ber $agent.readKernelLog }}  # SYS_ADMIN implies it
            {{- if $agent.readKernelLog }}
            privileged: true  # which also gives it the node's /dev/kmsg
            {{- end }}
            {{- if $ber }}
            appArmorProfile: {type: Unconfined}  # the runtimes' profile forbids writing to /sys
            {{- end }}
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: {{ toJson $capabilities }}
      {{- if or $ber (not .Values.insecure) }}
          volumeMounts:
            {{- if $ber }}
            - {name: devices, mountPath: /sys/devices}
            - {name: locks, mountPath: /tmp/mstflint_lockfiles}
            {{- end }}
            {{- if not .Values.insecure }}
            - {name: tls, mountPath: /etc/fabricwatch/tls, readOnly: true}
            {{- end }}
      volumes:
      {{- end }}
      {{- if $ber }}
        - {name: devices, hostPath: {path: /sys/devices, type: Directory}}
        # Shared with the node's firmware tools.
        - {name: locks, hostPath: {path: /tmp/mstflint_lockfiles, type: DirectoryOrCreate}}
      {{- end }}
      {{- if not .Values.insecure }}
        - name: tls
          {{- if $agent.tlsHostPath }}
          hostPath: {path: {{ quote $agent.tlsHostPath }}, type: Directory}
          {{- else }}
          secret:
            secretName: {{ required "set agent.tlsHostPath or agent.tlsSecret, or insecure=true for a trial" $agent.tlsSecret | quote }}
          {{- end }}
      {{- end }}
{{- end }}
