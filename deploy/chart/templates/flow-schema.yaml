{{- if (.Values.flowSchema).create }}
{{- $name := include "berth.name" . }}
{{- $account := dict "kind" "ServiceAccount" "serviceAccount" (dict "name" $name "namespace" .Release.Namespace) }}
{{- if include "berth.isScheduler" . }}
# The Lease has a priority level apart, so that a burst of bindings cannot delay its renewal.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}-leader-election
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: {{ .Values.flowSchema.leasePriorityLevel | quote }}}
  # As Kubernetes' own workload-leader-election, which covers only kube-system's accounts.
  matchingPrecedence: 200
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects: [{{ toJson $account }}]
      resourceRules:
        - apiGroups: [coordination.k8s.io]
          resources: [leases]
          verbs: [get, create, update]
          namespaces: [{{ (include "berth.config" . | fromYaml).leaderElection.resourceNamespace | quote }}]
---
{{- end }}
# Without this, Berth would queue with every other service account, at workload-low.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: {name: {{ .Values.flowSchema.priorityLevel | quote }}}
  # As kube-scheduler's.
  matchingPrecedence: 800
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects: [{{ toJson $account }}]
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: [get]}
{{- end }}
