{{- with include "berth.systemPriorityClass" . -}}
# Some clusters, such as GKE's, admit this class only in a namespace with a quota for it. The number is no real limit.
apiVersion: v1
kind: ResourceQuota
metadata: {{- include "berth.metadata" $ | nindent 2 }}
spec:
  hard: {pods: 1G}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [{{ . }}]}]
{{- end }}
