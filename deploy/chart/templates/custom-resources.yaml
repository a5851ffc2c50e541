{{- /* Other projects own these kinds, so the schemas accept whatever their own would. */}}
{{- $wanted := .Values.customResources | default dict }}
{{- $kinds := list
  (dict "value" "podGroups" "kind" "PodGroup" "plural" "podgroups" "group" "scheduling.x-k8s.io" "version" "v1alpha1" "scope" "Namespaced"
    "shortName" "pg" "hasStatus" true "columns" "berth.groupColumns")
  (dict "value" "volcanoPodGroups" "kind" "PodGroup" "plural" "podgroups" "group" "scheduling.volcano.sh" "version" "v1beta1" "scope" "Namespaced"
    "shortName" (empty $wanted.podGroups | ternary "pg" "") "columns" "berth.groupColumns")
  (dict "value" "elasticQuotas" "kind" "ElasticQuota" "plural" "elasticquotas" "group" "scheduling.x-k8s.io" "version" "v1alpha1" "scope" "Namespaced"
    "shortName" "eq" "hasStatus" true "columns" "berth.quotaColumns")
  (dict "value" "queues" "kind" "Queue" "plural" "queues" "group" "scheduling.volcano.sh" "version" "v1beta1" "scope" "Cluster"
    "shortName" "q" "hasStatus" true "columns" "berth.queueColumns")
  (dict "value" "nodeResourceTopologies" "kind" "NodeResourceTopology" "plural" "noderesourcetopologies" "group" "topology.node.k8s.io" "version" "v1alpha2" "scope" "Cluster") }}
{{- range $kinds }}
{{- if get $wanted .value }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ .plural }}.{{ .group }}
  labels: {{- include "berth.labels" $ | nindent 4 }}
  annotations:
    # Deleting a definition deletes all its objects.
    helm.sh/resource-policy: keep
    {{- if hasSuffix ".k8s.io" .group }}
    api-approved.kubernetes.io: "unapproved, a stand-in for the upstream definition"
    {{- end }}
spec:
  group: {{ .group }}
  scope: {{ .scope }}
  names: {kind: {{ .kind }}, plural: {{ .plural }}, singular: {{ lower .kind }}{{ with .shortName }}, shortNames: [{{ . }}]{{ end }}}
  versions:
    - name: {{ .version }}
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
      {{- if .hasStatus }}
      subresources: {status: {}}
      {{- end }}
      {{- with .columns }}
      additionalPrinterColumns: {{- include . $ | nindent 8 }}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      {{- end }}
{{- end }}
{{- end }}

{{- define "berth.groupColumns" -}}
- {name: Phase, type: string, jsonPath: .status.phase}
- {name: Min, type: integer, jsonPath: .spec.minMember}
- {name: Running, type: integer, jsonPath: .status.running}
- {name: Pending, type: integer, jsonPath: .status.pending}
- {name: Succeeded, type: integer, jsonPath: .status.succeeded}
- {name: Place, type: integer, jsonPath: .status.place}
{{- /* Not a date, which kubectl shows as an age and so cannot be in the future. */}}
- {name: Earliest-Start, type: string, jsonPath: .status.earliestStart, priority: 1}
- {name: Message, type: string, jsonPath: .status.message, priority: 1}
{{- end }}

{{- define "berth.quotaColumns" -}}
- {name: Used, type: string, jsonPath: .status.usedSummary}
- {name: Borrowed, type: string, jsonPath: .status.borrowedSummary}
- {name: Pending, type: integer, jsonPath: .status.pendingPods}
- {name: Problem, type: string, jsonPath: .status.problem}
{{- end }}

{{- define "berth.queueColumns" -}}
- {name: Parent, type: string, jsonPath: .spec.parent}
- {name: State, type: string, jsonPath: .status.state}
{{ include "berth.quotaColumns" . }}
{{- end }}
