{{- $cache := print "--cache-dir=" (include "berth.cacheDir" .) }}
{{- $tlsSecret := include "berth.tlsSecret" . }}
{{- $extenderHasTLS := not (empty (include "berth.extenderSecret" .)) }}
{{- $scheme := $extenderHasTLS | ternary "HTTPS" "HTTP" }}
{{- $files := list }}
{{- range .Values.plugins }}{{ $files = append $files (include "berth.pluginFile" .) | compact }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "berth.metadata" . | nindent 2 }}
spec:
  {{- /* A second shadow would only count everything again. */}}
  replicas: {{ if include "berth.isShadow" . }}{{ min 1 .Values.replicas }}{{ else }}{{ .Values.replicas }}{{ end }}
  {{- $isUnelected := eq (toString (.Values.config.leaderElection | default dict).leaderElect) "false" }}
  {{- if and $isUnelected (include "berth.isScheduler" .) }}
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "berth.labels" . | nindent 8 }}
      annotations:
        {{- /* These two settings change only at a restart; the rest is reloaded. */}}
        berth/restart-checksum: {{ pick .Values.config "leaderElection" "clientConnection" | toJson | sha256sum | quote }}
        {{- with .Values.podAnnotations }}{{ toYaml . | nindent 8 }}{{ end }}
    spec:
      serviceAccountName: {{ include "berth.name" . }}
      enableServiceLinks: false
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.priorityClassName | default (include "berth.systemPriorityClass" .) }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $field }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "berth.selector" . | nindent 20 }}
      {{- end }}
      {{- if and .Values.precompile $files }}
      initContainers:
        - name: precompile
          command: [/opt/berth/bin/aot]
          args: {{- concat (list "compile" $cache) $files | toYaml | nindent 12 }}
          {{- include "berth.replicaContainer" . | nindent 10 }}
      {{- end }}
      containers:
        - name: scheduler
          command: [/opt/berth/bin/scheduler-shim]
          args:
            - {{ if include "berth.isExtender" . }}extender{{ else }}run{{ end }}
            {{- if include "berth.isShadow" . }}
            - --shadow
            {{- end }}
            - --config=/etc/berth/config/config.yaml
            - {{ $cache }}
            - --listen={{ .Values.listen }}
            - --log-format=json
            - --log={{ .Values.log }}
            {{- if include "berth.hasGuard" . }}
            - --guard-listen={{ regexReplaceAll "[0-9]+$" .Values.listen (include "berth.guardPort" .) }}
            {{- end }}
            {{- if $tlsSecret }}
            - --tls-cert=/etc/berth/tls/tls.crt
            - --tls-key=/etc/berth/tls/tls.key
            {{- end }}
            {{- if and $extenderHasTLS (include "berth.verifiesClients" .) }}
            - --client-ca=/etc/berth/tls/ca.crt
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          env: {{- include "berth.env" . | nindent 12 }}
          ports:
            - {name: http, containerPort: {{ include "berth.port" . }}}
            {{- if include "berth.hasGuard" . }}
            - {name: guard, containerPort: {{ include "berth.guardPort" . }}}
            {{- end }}
          {{- /* Plugins are downloaded before the port opens. */}}
          startupProbe:
            httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- include "berth.replicaContainer" . | nindent 10 }}
      volumes: {{- include "berth.volumes" (dict "Values" .Values "config" (include "berth.name" .)) | nindent 8 }}
        {{- with $tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
