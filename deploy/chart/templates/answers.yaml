{{- /* `kubectl berth` finds the Service in kube-public, and posts its questions through the API server's proxy. */}}
{{- if and (include "berth.isScheduler" .) (ne (toString (.Values.answers).enabled) "false") }}
{{- $service := include "berth.serviceName" (list . "answers") }}
{{- $role := print (include "berth.name" .) "-answers" }}
{{- /* A namespace has no dots, so no two releases get the same name. */}}
{{- $public := printf "%s.%s" .Release.Namespace (include "berth.name" .) }}
{{- $schedulerNames := list }}
{{- range .Values.config.profiles }}{{ $schedulerNames = append $schedulerNames .schedulerName }}{{ end -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $service }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ include "berth.port" . }}, targetPort: http}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $public }}
  namespace: kube-public
  labels: {{- include "berth.labels" . | nindent 4 }}
    berth/answers: "true"
data:
  namespace: {{ .Release.Namespace | quote }}
  service: {{ $service }}
  schedulerNames: {{ join "," $schedulerNames | quote }}
{{- $ask := dict "resources" (list "services/proxy") "resourceNames" (list (print $service ":http")) "verbs" (list "create") }}
{{- $find := dict "resources" (list "configmaps") "verbs" (list "list") }}
{{- range list (dict "name" $role "namespace" .Release.Namespace "rule" $ask) (dict "name" $public "namespace" "kube-public" "rule" $find) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
rules:
  - {{ set .rule "apiGroups" (list "") | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .name }}
  namespace: {{ quote .namespace }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .name }}}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
{{- end }}
