{{- /* Other projects own these kinds, so the schemas accept whatever their own would. */}}
{{- $wanted := .Values.customResources | default dict }}
{{- $kinds := list
  (dict "value" "podGroups" "kind" "PodGroup" "plural" "podgroups" "group" "scheduling.x-k8s.io" "version" "v1alpha1" "scope" "Namespaced")
  (dict "value" "elasticQuotas" "kind" "ElasticQuota" "plural" "elasticquotas" "group" "scheduling.x-k8s.io" "version" "v1alpha1" "scope" "Namespaced")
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
  names: {kind: {{ .kind }}, plural: {{ .plural }}, singular: {{ lower .kind }}}
  versions:
    - name: {{ .version }}
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end }}
{{- end }}
