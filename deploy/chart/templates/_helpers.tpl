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

{{/* For `list . LABELS`, the release's labels and those, which win. */}}
{{- define "berth.labelsWith" -}}
{{ merge (dict) (last . | default dict) (include "berth.labels" (first .) | fromYaml) | toYaml }}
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

{{/*
`helm upgrade --reuse-values` replaces values.yaml with an earlier chart's. So a value that has been added since must
mean the same when it is absent, and a switch that is on by default is compared with "false".
*/}}

{{/* Empty unless the release serves the guard. */}}
{{- define "berth.hasGuard" -}}
{{ if and (include "berth.isScheduler" .) (ne (toString (.Values.guard).enabled) "false") }}true{{ end }}
{{- end }}

{{/* For `list . SUFFIX`, a Service's name, which unlike a release's starts with a letter and has no dots. At most 63 long. */}}
{{- define "berth.serviceName" -}}
{{- $name := regexReplaceAll "^[0-9]" (include "berth.name" (first .)) "berth-${0}" | replace "." "-" -}}
{{ trunc (last . | len | sub 62 | int) $name }}-{{ last . }}
{{- end }}

{{- define "berth.guardName" -}}
{{ include "berth.serviceName" (list . "guard") }}
{{- end }}

{{- define "berth.guardPort" -}}
{{ (.Values.guard).port | default 10272 }}
{{- end }}

{{/* Empty unless the chart chooses the priority class. A shadow must not preempt anyone to get its own place. */}}
{{- define "berth.systemPriorityClass" -}}
{{- $isWanted := ne (toString .Values.systemPriority) "false" }}
{{- if and $isWanted (not .Values.priorityClassName) (not (include "berth.isShadow" .)) }}system-cluster-critical{{ end }}
{{- end }}

{{/* The Secret with the extender's certificate; empty for plain HTTP, and in other modes. */}}
{{- define "berth.extenderSecret" -}}
{{- $choices := list }}
{{- range list "tlsSecret" "generateCertificates" "plainHTTP" }}
  {{- if get ($.Values.extender | default dict) . }}{{ $choices = append $choices (print "extender." .) }}{{ end }}
{{- end }}
{{- if not (include "berth.isExtender" .) }}
  {{- if $choices }}{{ fail (printf "%s: it needs mode: extender" (first $choices)) }}{{ end }}
{{- else if ne (len $choices) 1 }}
  {{- /* No default is safe: plain HTTP answers any pod, and a change to TLS cuts kube-scheduler off. */}}
  {{- fail "mode: extender needs exactly one of extender.generateCertificates: true, extender.tlsSecret: NAME, and extender.plainHTTP: true (which lets any pod run your plugins)" }}
{{- else if .Values.extender.generateCertificates }}{{ include "berth.name" . }}-tls
{{- else }}{{ .Values.extender.tlsSecret | default "" }}
{{- end }}
{{- end }}

{{/* The Secret with the certificate that the guard or the extender serves; empty if there is none. */}}
{{- define "berth.tlsSecret" -}}
{{- include "berth.extenderSecret" . }}
{{- if include "berth.hasGuard" . }}{{ (.Values.guard).tlsSecret | default (include "berth.guardName" .) }}{{ end }}
{{- end }}

{{/* A Secret's `data` with a new certificate for `host`, from `ca`. Nothing renews it, so it lasts a century. */}}
{{- define "berth.newCertificate" -}}
{{- $certificate := genSignedCert "berth" nil (list .host) 36500 .ca -}}
ca.crt: {{ b64enc .ca.Cert }}
tls.crt: {{ b64enc $certificate.Cert }}
tls.key: {{ b64enc $certificate.Key }}
{{- end }}

{{/* Empty only if verifyClients is false. */}}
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

{{/* `moves` if a profile has Rebalancing move pods, `reads` if it only enables it, and else empty. */}}
{{- define "berth.rebalancing" -}}
{{- $result := "" }}
{{- range $profile := .Values.config.profiles }}
  {{- range (($profile.plugins).multiPoint).enabled }}
    {{- if eq .name "Rebalancing" }}
      {{- $result = $result | default "reads" }}
      {{- range $profile.pluginConfig }}
        {{- $args := .args | default dict }}
        {{- if and (eq .name "Rebalancing") (or $args.consolidate $args.makeRoom) (not $args.dryRun) }}{{ $result = "moves" }}{{ end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $result }}
{{- end }}

{{/* What every container has. */}}
{{- define "berth.container" -}}
{{- /* Helm reads an unquoted tag such as 20260101 as a float, which toJson prints in full. */ -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion | toJson | trimAll "\"" -}}
image: {{ printf "%s:%s" .Values.image.repository $tag | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* The variables let a command that is run in the pod find the cache and the config. The user's `env` wins. */}}
{{- define "berth.env" -}}
{{- $own := dict "BERTH_CACHE_DIR" (dict "value" (include "berth.cacheDir" .)) }}
{{- $_ := set $own "BERTH_CONFIG" (dict "value" "/etc/berth/config/config.yaml") }}
{{- $_ = set $own "POD_IP" (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP"))) }}
{{- if .Values.registrySecret }}{{ $_ = set $own "DOCKER_CONFIG" (dict "value" "/etc/berth/registry") }}{{ end }}
{{- range .Values.env }}{{ $_ = unset $own .name }}{{ end }}
{{- $env := list }}
{{- range $name, $variable := $own }}{{ $env = append $env (set $variable "name" $name) }}{{ end }}
{{- concat $env (.Values.env | default list) | toYaml }}
{{- end }}

{{/* An emptyDir is world-writable, so the cache is a directory inside it. */}}
{{- define "berth.cacheDir" -}}
/var/cache/berth/artifacts
{{- end }}

{{/* What loading the config and its plugins needs. Whole directories: the kubelet never updates a subPath mount. */}}
{{- define "berth.volumeMounts" -}}
- {name: cache, mountPath: /var/cache/berth}
- {name: config, mountPath: /etc/berth/config, readOnly: true}
{{- range $index, $plugin := .Values.plugins }}
{{- if .configMap }}
- {name: plugin-{{ $index }}, mountPath: /etc/berth/plugins/{{ .name }}, readOnly: true}
{{- end }}
{{- end }}
{{- if .Values.registrySecret }}
- {name: registry, mountPath: /etc/berth/registry, readOnly: true}
{{- end }}
{{- end }}

{{/* The volumes for those mounts. `config` names a ConfigMap; with `optional`, a pod starts without a plugin's. */}}
{{- define "berth.volumes" -}}
- {name: cache, emptyDir: {}}
- name: config
  configMap: {name: {{ .config }}}
{{- range $index, $plugin := .Values.plugins }}
{{- if .configMap }}
- name: plugin-{{ $index }}
  configMap: {name: {{ .configMap | quote }}{{ if $.optional }}, optional: true{{ end }}}
{{- end }}
{{- end }}
{{- with .Values.registrySecret }}
- name: registry
  secret:
    secretName: {{ quote . }}
    items: [{key: .dockerconfigjson, path: config.json}]
{{- end }}
{{- end }}

{{/* What both containers of a replica have. */}}
{{- define "berth.replicaContainer" -}}
{{ include "berth.container" . }}
resources: {{- toYaml .Values.resources | nindent 2 }}
volumeMounts: {{- include "berth.volumeMounts" . | nindent 2 }}
  {{- if include "berth.tlsSecret" . }}
  - {name: tls, mountPath: /etc/berth/tls, readOnly: true}
  {{- end }}
{{- end }}
