{{- /*
A running replica keeps its last good config, so a refused one would show only at the next restart. This hook fails the
upgrade first. It uses nothing that the release creates, since that may be created only by this upgrade.
*/}}
{{- if ne (toString (.Values.check).enabled) "false" }}
{{- $name := print (include "berth.name" .) "-check" }}
{{- $nodeName := .Values.nodeName | default (include "berth.nodeOfFailedExtender" .) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  config.yaml: | {{- include "berth.config" . | nindent 4 }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  # Not the replicas' labels, or their Services, budget and anti-affinity would count this pod.
  labels: {app.kubernetes.io/name: berth-check}
  annotations:
    helm.sh/hook: pre-upgrade
    # A pod that has failed stays, with its log, until the next upgrade.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
    {{- with .Values.podAnnotations }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext: {{- toYaml .Values.podSecurityContext | nindent 4 }}
  {{- range $field, $value := pick .Values "imagePullSecrets" "tolerations" }}
  {{- if $value }}
  {{ $field }}: {{- toYaml $value | nindent 4 }}
  {{- end }}
  {{- end }}
  {{- if $nodeName }}
  nodeName: {{ quote $nodeName }}
  {{- else }}
  nodeSelector: {{ toJson .Values.nodeSelector }}
  affinity: {{ pick (.Values.affinity | default dict) "nodeAffinity" | toJson }}
  {{- end }}
  containers:
    - name: check
      command: [/opt/berth/bin/scheduler-shim]
      args:
        - check
        {{- if include "berth.isExtender" . }}
        - --extender
        {{- end }}
        - --config=/etc/berth/config/config.yaml
        - --cache-dir={{ include "berth.cacheDir" . }}
        {{- $previous := "" }}
        {{- range .Values.extraArgs }}
        {{- if or (eq $previous "--plugin") (regexMatch "^--plugin(=|$)" (toString .)) }}
        - {{ quote . }}
        {{- end }}
        {{- $previous = toString . }}
        {{- end }}
      env: {{- include "berth.env" . | nindent 8 }}
      {{- include "berth.container" . | nindent 6 }}
      {{- $limits := pick (.Values.resources | default dict) "limits" }}
      {{- $unreserved := set $limits "requests" (dict "cpu" "0" "memory" "0") }}
      resources: {{ (.Values.check).resources | default $unreserved | toJson }}
      volumeMounts: {{- include "berth.volumeMounts" . | nindent 8 }}
  volumes: {{- include "berth.volumes" (dict "Values" .Values "config" $name "optional" true) | nindent 4 }}
{{- end }}

{{- /* kube-scheduler places nothing while no replica of its extender is ready. This is then a replica's node. */}}
{{- define "berth.nodeOfFailedExtender" -}}
{{- if include "berth.isExtender" . }}
  {{- $selector := include "berth.selector" . | fromYaml }}
  {{- $node := "" }}
  {{- $isAnyReady := false }}
  {{- range (lookup "v1" "Pod" .Release.Namespace "").items }}
    {{- $labels := pick (.metadata.labels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
    {{- if and (deepEqual $labels $selector) (not .metadata.deletionTimestamp) }}
      {{- $node = .spec.nodeName | default $node }}
      {{- range .status.conditions }}
        {{- if and (eq .type "Ready") (eq .status "True") }}{{ $isAnyReady = true }}{{ end }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- if not $isAnyReady }}{{ $node }}{{ end }}
{{- end }}
{{- end }}
