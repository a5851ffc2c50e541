{{- /* One file, because the Secret and the webhooks must be made from the same key. */}}
{{- if include "berth.hasGuard" . }}
{{- $guard := .Values.guard | default dict }}
{{- $name := include "berth.guardName" . }}
{{- $port := include "berth.guardPort" . | int }}
{{- if eq $port (include "berth.port" . | int) }}{{ fail "guard.port: it must differ from the port of `listen`" }}{{ end }}
{{- if and (or $guard.token $guard.caBundle) (not $guard.tlsSecret) }}
  {{- fail "guard.token and guard.caBundle: they need guard.tlsSecret" }}
{{- end }}

{{- $secret := dict }}
{{- if not (and $guard.token $guard.caBundle) }}
  {{- $secret = (lookup "v1" "Secret" .Release.Namespace (include "berth.tlsSecret" .)).data | default dict }}
{{- end }}
{{- if and (not $secret) (not $guard.tlsSecret) }}
  {{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
  {{- $secret = include "berth.newCertificate" (dict "host" $host "ca" (genCA "berth-guard" 36500)) | fromYaml }}
{{- end }}

{{- $token := $guard.token }}
{{- if not $token }}
  {{- $key := get $secret "tls.key" | required "guard.tlsSecret: Helm cannot read its tls.key; create the Secret first, or set guard.token and guard.caBundle" }}
  {{- $token = printf "berth-guard:%s" (b64dec $key | trim) | sha256sum }}
{{- end }}
{{- $caBundle := $guard.caBundle | default "" | b64enc | default (get $secret "ca.crt") }}
{{- $caBundle = required "guard.tlsSecret: Helm cannot read its ca.crt; add that, or set guard.caBundle" $caBundle }}

{{- $lease := (include "berth.config" . | fromYaml).leaderElection }}
{{- $ownManager := printf "berth/%s/%s" $lease.resourceNamespace $lease.resourceName }}
{{- $isFromAnother := printf "!has(request.options.fieldManager) || request.options.fieldManager != '%s'" $ownManager }}
{{- $endpoint := dict "namespace" .Release.Namespace "name" $name "port" $port "token" $token "caBundle" $caBundle }}

{{- if not $guard.tlsSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $secret | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: guard, port: {{ $port }}, targetPort: guard}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ include "berth.name" . }}
  labels: {{- include "berth.labels" . | nindent 4 }}
webhooks:
  - name: bindings.guard.berth.dev
    {{- include "berth.webhook" (set $endpoint "verb" "review") | nindent 4 }}
    sideEffects: NoneOnDryRun
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/binding, bindings]}
    matchConditions:
      - {name: from-another-scheduler, expression: {{ quote $isFromAnother }}}
  - name: claims.guard.berth.dev
    {{- include "berth.webhook" (set $endpoint "verb" "review") | nindent 4 }}
    sideEffects: NoneOnDryRun
    rules:
      - {operations: [UPDATE], apiGroups: [resource.k8s.io], apiVersions: [v1], resources: [resourceclaims/status]}
    matchConditions:
      - {name: from-another-scheduler, expression: {{ quote $isFromAnother }}}
      - name: allocates
        expression: >-
          has(object.status) && has(object.status.allocation) &&
          !(has(oldObject.status) && has(oldObject.status.allocation))
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "berth.name" . }}
  labels: {{- include "berth.labels" . | nindent 4 }}
webhooks:
  - name: scheduler-name.guard.berth.dev
    {{- include "berth.webhook" (set $endpoint "verb" "scheduler-name") | nindent 4 }}
    sideEffects: None
    rules:
      - {operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}
    namespaceSelector:
      matchExpressions: [{key: berth/scheduler-name, operator: Exists}]
    # Berth's own pods must not wait for Berth.
    objectSelector:
      matchExpressions: [{key: app.kubernetes.io/name, operator: NotIn, values: [berth, berth-check]}]
    matchConditions:
      - name: names-no-scheduler
        expression: "!has(object.spec.schedulerName) || object.spec.schedulerName == 'default-scheduler'"
{{- end }}

{{- /* What the webhooks share. They fail open, so that a Berth that is down or stuck stops nobody. */}}
{{- define "berth.webhook" -}}
clientConfig:
  service: {namespace: {{ quote .namespace }}, name: {{ .name }}, port: {{ .port }}, path: /guard/{{ .token }}/{{ .verb }}}
  caBundle: {{ .caBundle }}
failurePolicy: Ignore
timeoutSeconds: 3
admissionReviewVersions: [v1]
{{- end }}
