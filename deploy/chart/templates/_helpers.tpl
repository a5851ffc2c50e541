{{- define "berth.name" -}}
{{ contains "berth" .Release.Name | ternary .Release.Name (printf "%s-berth" .Release.Name) }}
{{- end }}

{{- define "berth.selector" -}}
app.kubernetes.io/name: berth
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "berth.labels" -}}
{{ include "berth.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "berth.metadata" -}}
name: {{ include "berth.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels: {{- include "berth.labels" . | nindent 2 }}
{{- end }}

{{/* Empty unless the release is an extender. */}}
{{- define "berth.isExtender" -}}
{{ if eq (.Values.mode | default "run") "extender" }}true{{ end }}
{{- end }}

{{/* Empty unless the release only watches another scheduler. */}}
{{- define "berth.isShadow" -}}
{{ if eq (.Values.mode | default "run") "shadow" }}true{{ end }}
{{- end }}

{{/* Empty unless the release binds pods itself. */}}
{{- define "berth.isScheduler" -}}
{{ if eq (.Values.mode | default "run") "run" }}true{{ end }}
{{- end }}

{{/* The Secret with the server's certificate; empty for plain HTTP. */}}
{{- define "berth.tlsSecret" -}}
{{- $secret := (.Values.extender).tlsSecret | default "" }}
{{- if and $secret (not (include "berth.isExtender" .)) }}{{ fail "extender.tlsSecret: it needs mode: extender" }}{{ end }}
{{- $secret }}
{{- end }}

{{/* Empty only if verifyClients is false. Values stored by an earlier chart lack the setting, and must still verify. */}}
{{- define "berth.verifiesClients" -}}
{{ if ne (toString (.Values.extender).verifyClients) "false" }}true{{ end }}
{{- end }}

{{- define "berth.port" -}}
{{ splitList ":" .Values.listen | last }}
{{- end }}

{{/* Where an entry of `plugins` is in the pod; empty if it comes from a URL. */}}
{{- define "berth.pluginFile" -}}
{{- if and .url .configMap }}{{ fail (printf "plugins: %s has both url and configMap" .name) }}
{{- else if .configMap }}/etc/berth/plugins/{{ .name }}/{{ .name }}.wasm
{{- else if not .url }}/opt/berth/plugins/{{ .name }}.wasm
{{- end }}
{{- end }}

{{/* The KubeSchedulerConfiguration: `config`, with the Lease and `plugins` filled in. */}}
{{- define "berth.config" -}}
{{- $lease := dict "resourceName" (include "berth.name" .) "resourceNamespace" .Release.Namespace }}
{{- $config := dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration" "leaderElection" $lease }}
{{- $config = mergeOverwrite $config (deepCopy .Values.config) }}
{{- $needsLeader := and (gt (int .Values.replicas) 1) (include "berth.isScheduler" .) }}
{{- if and $needsLeader (eq (toString $config.leaderElection.leaderElect) "false") }}
  {{- fail "config.leaderElection.leaderElect: it can be false only with one replica" }}
{{- end }}
{{- $profiles := dict }}
{{- range $config.profiles }}{{ $_ := set $profiles .schedulerName . }}{{ end }}
{{- range $plugin := .Values.plugins }}
  {{- $url := include "berth.pluginFile" $plugin | printf "file://%s" }}
  {{- $written := get ($plugin.args | default dict) "guestURL" }}
  {{- if and $written (ne $written ($plugin.url | default $url)) }}
    {{- fail (printf "plugins: %s has args.guestURL; give its source as url or configMap" $plugin.name) }}
  {{- end }}
  {{- $args := set (deepCopy ($plugin.args | default dict)) "guestURL" ($plugin.url | default $url) }}
  {{- range $name := $plugin.profiles | default (keys $profiles) }}
    {{- $profile := get $profiles $name | required (printf "plugins: %s names the profile %s, which config lacks" $plugin.name $name) }}
    {{- $points := $profile.plugins | default dict }}
    {{- $set := $points.multiPoint | default dict }}
    {{- $_ := set $set "enabled" (append ($set.enabled | default list) (pick $plugin "name" "weight")) }}
    {{- $_ = set $profile "plugins" (set $points "multiPoint" $set) }}
    {{- $_ = set $profile "pluginConfig" (append ($profile.pluginConfig | default list) (dict "name" $plugin.name "args" $args)) }}
  {{- end }}
{{- end }}
{{- toYaml $config }}
{{- end }}

{{/* What both containers have. */}}
{{- define "berth.container" -}}
{{- /* Helm reads an unquoted tag such as 20260101 as a float, which toJson prints in full. */ -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion | toJson | trimAll "\"" -}}
image: {{ printf "%s:%s" .Values.image.repository $tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: cache, mountPath: /var/cache/berth}
  {{- /* Whole directories: the kubelet never updates a subPath mount. */}}
  - {name: config, mountPath: /etc/berth/config, readOnly: true}
  {{- range $index, $plugin := .Values.plugins }}
  {{- if .configMap }}
  - {name: plugin-{{ $index }}, mountPath: /etc/berth/plugins/{{ .name }}, readOnly: true}
  {{- end }}
  {{- end }}
  {{- if .Values.registrySecret }}
  - {name: registry, mountPath: /etc/berth/registry, readOnly: true}
  {{- end }}
  {{- if include "berth.tlsSecret" . }}
  - {name: tls, mountPath: /etc/berth/tls, readOnly: true}
  {{- end }}
{{- end }}
