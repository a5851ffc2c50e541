{{- $monitoring := .Values.monitoring | default dict }}
{{- $name := include "berth.name" . }}
{{- $service := include "berth.serviceName" (list . "metrics") }}
{{- /* The Prometheus Operator names a job after its Service. */}}
{{- $release := $monitoring.selector | default (printf "namespace=%q, job=%q" .Release.Namespace $service) }}
{{- /* The values of `only` that hold. */}}
{{- $has := list "" (.Values.mode | default "run") }}
{{- if include "berth.hasGuard" . }}{{ $has = append $has "guard" }}{{ end }}

{{- if or ($monitoring.service).enabled ($monitoring.serviceMonitor).enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $service }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  # Each replica is scraped, also one that is not ready.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ include "berth.port" . }}, targetPort: http}
{{- end }}

{{- if ($monitoring.serviceMonitor).enabled }}
{{- $monitor := $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labelsWith" (list . $monitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - port: metrics
      interval: {{ $monitor.interval | default "30s" }}
      {{- with include "berth.extenderSecret" . }}
      {{- $ca := dict "secret" (dict "name" . "key" "ca.crt") }}
      {{- $tls := dict "ca" $ca "serverName" (printf "%s.%s.svc" $name $.Release.Namespace) }}
      scheme: https
      tlsConfig: {{ $monitor.tlsConfig | default $tls | toJson }}
      {{- end }}
{{- end }}

{{- if ($monitoring.alerts).enabled }}
{{- $alerts := $monitoring.alerts }}
{{- $unknown := $alerts.disabled | default list }}
{{- $rules := list }}
{{- range .Files.Get "monitoring/alerts.yaml" | fromYamlArray }}
  {{- $unknown = without $unknown .alert }}
  {{- if and (has (get . "only") $has) (not (has .alert ($alerts.disabled | default list))) }}
    {{- $expr := .expr | replace "$savedRoomSeconds" ($alerts.savedRoomSeconds | default 1800 | toJson) | replace "$release" $release }}
    {{- $labels := merge (dict "namespace" $.Release.Namespace "release" $.Release.Name) .labels }}
    {{- /* No pod waits for a shadow. */}}
    {{- if and (include "berth.isShadow" $) (eq $labels.severity "critical") }}{{ $_ := set $labels "severity" "warning" }}{{ end }}
    {{- $rules = append $rules (merge (dict "expr" $expr "labels" $labels) (pick . "alert" "for" "annotations")) }}
  {{- end }}
{{- end }}
{{- with $unknown }}{{ fail (printf "monitoring.alerts.disabled: there is no alert named %s" (first .)) }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labelsWith" (list . $alerts.labels) | nindent 4 }}
spec:
  groups:
    - name: berth
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}

{{- if ($monitoring.dashboard).enabled }}
{{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
{{- $panels := list }}
{{- range .Files.Get "monitoring/panels.yaml" | fromYamlArray }}
  {{- if has (get . "only") $has }}
    {{- $targets := list }}
    {{- range $legend, $query := .queries }}
      {{- $targets = append $targets (dict "refId" (printf "%c" (add 65 (len $targets))) "legendFormat" $legend "expr" (replace "$release" $release $query)) }}
    {{- end }}
    {{- $index := len $panels }}
    {{- $panels = append $panels (dict
      "id" (add1 $index) "type" "timeseries" "title" .title "datasource" $source "targets" $targets
      "gridPos" (dict "x" (mod $index 2 | mul 12) "y" (div $index 2 | mul 8) "w" 12 "h" 8)
      "fieldConfig" (dict "defaults" (dict "unit" (.unit | default "short") "min" 0) "overrides" list)) }}
  {{- end }}
{{- end }}
{{- $variables := list (dict "name" "datasource" "label" "Data source" "type" "datasource" "query" "prometheus") }}
{{- if include "berth.isScheduler" . }}
  {{- $variables = append $variables (dict
    "name" "resource" "label" "Resource" "type" "query" "datasource" $source "refresh" 2 "sort" 1
    "query" (printf "label_values(berth_quota_used{%s}, resource)" $release)) }}
{{- end }}
{{- $title := printf "%s/%s" .Release.Namespace .Release.Name }}
{{- $uid := print "berth-" (sha256sum $title | trunc 12) }}
{{- $dashboard := dict
  "uid" $uid "title" (printf "Berth (%s)" $title) "tags" (list "berth") "schemaVersion" 39 "graphTooltip" 1 "refresh" "1m"
  "time" (dict "from" "now-6h" "to" "now") "templating" (dict "list" $variables) "panels" $panels }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labelsWith" (list . ($monitoring.dashboard.labels | default (dict "grafana_dashboard" "1"))) | nindent 4 }}
data:
  {{- /* Grafana's sidecar puts the files of all ConfigMaps in one folder. */}}
  {{ $uid }}.json: | {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
