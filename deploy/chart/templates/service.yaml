{{- if include "berth.isExtender" . -}}
apiVersion: v1
kind: Service
metadata: {{- include "berth.metadata" . | nindent 2 }}
spec:
  {{- with (.Values.extender).clusterIP }}
  clusterIP: {{ quote . }}
  {{- end }}
  # A replica remembers the pods that it has rejected, so kube-scheduler should keep to one.
  sessionAffinity: ClientIP
  selector: {{- include "berth.selector" . | nindent 4 }}
  ports:
    - {name: http, port: {{ include "berth.port" . }}, targetPort: http}
{{- end }}
