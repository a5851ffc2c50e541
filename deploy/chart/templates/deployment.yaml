{{- /* An emptyDir is world-writable, so the cache is a directory inside it. */}}
{{- $cache := "--cache-dir=/var/cache/berth/artifacts" }}
{{- $tlsSecret := include "berth.tlsSecret" . }}
{{- $scheme := empty $tlsSecret | ternary "HTTP" "HTTPS" }}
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
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeName" "nodeSelector" "tolerations" "affinity" }}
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
          {{- include "berth.container" . | nindent 10 }}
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
            {{- if $tlsSecret }}
            - --tls-cert=/etc/berth/tls/tls.crt
            - --tls-key=/etc/berth/tls/tls.key
            {{- if (include "berth.verifiesClients" .) }}
            - --client-ca=/etc/berth/tls/ca.crt
            {{- end }}
            {{- end }}
            {{- with .Values.extraArgs }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- if or .Values.env .Values.registrySecret }}
          env:
            {{- if .Values.registrySecret }}
            - {name: DOCKER_CONFIG, value: /etc/berth/registry}
            {{- end }}
            {{- with .Values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- end }}
          ports:
            - {name: http, containerPort: {{ include "berth.port" . }}}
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
          {{- include "berth.container" . | nindent 10 }}
      volumes:
        - {name: cache, emptyDir: {}}
        - name: config
          configMap: {name: {{ include "berth.name" . }}}
        {{- range $index, $plugin := .Values.plugins }}
        {{- if .configMap }}
        - name: plugin-{{ $index }}
          configMap: {name: {{ .configMap | quote }}}
        {{- end }}
        {{- end }}
        {{- with .Values.registrySecret }}
        - name: registry
          secret:
            secretName: {{ quote . }}
            items: [{key: .dockerconfigjson, path: config.json}]
        {{- end }}
        {{- with $tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
