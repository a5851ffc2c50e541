{{- if and (include "berth.isExtender" .) (.Values.extender).generateCertificates }}
{{- $name := include "berth.name" . }}
{{- $serverSecret := include "berth.extenderSecret" . }}
{{- $clientSecret := print $name "-client" }}
{{- $server := (lookup "v1" "Secret" .Release.Namespace $serverSecret).data }}
{{- $client := (lookup "v1" "Secret" .Release.Namespace $clientSecret).data }}
{{- if and (not $server) (not $client) }}
  {{- $ca := genCA "berth-extender" 36500 }}
  {{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
  {{- $server = include "berth.newCertificate" (dict "host" $host "ca" $ca) | fromYaml }}
  {{- $client = include "berth.newCertificate" (dict "host" "kube-scheduler" "ca" $ca) | fromYaml }}
{{- else if not (and $server $client) }}
  {{- /* The CA's key is not kept, and a new CA would cut kube-scheduler off. */}}
  {{- fail (printf "only one of the Secrets %s and %s exists; restore the other, or delete both to get new certificates" $serverSecret $clientSecret) }}
{{- end }}
{{- range $secret, $data := dict $serverSecret $server $clientSecret $client }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
{{- end }}
{{- end }}
