{{- $name := include "berth.name" . }}
{{- $config := include "berth.config" . | fromYaml }}
{{- $configured := list }}
{{- range $config.profiles }}{{ range .pluginConfig }}{{ $configured = append $configured .name }}{{ end }}{{ end }}
{{- $lease := $config.leaderElection -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "berth.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  {{- if include "berth.isExtender" . }}
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
  # An annotation makes kube-scheduler try a rejected pod again.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  {{- else }}
  # What the default plugins read.
  - apiGroups: [""]
    resources: [nodes, pods, namespaces, services, replicationcontrollers, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, devicetaintrules, resourceclaims, resourceslices]
    verbs: [list, watch]
  # What the shipped plugins read.
  - {apiGroups: [scheduling.x-k8s.io, scheduling.sigs.k8s.io], resources: [podgroups, elasticquotas], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups, queues], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [podgroups, workloads, priorityclasses], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [jobset.x-k8s.io], resources: [jobsets], verbs: [list, watch]}
  - {apiGroups: [leaderworkerset.x-k8s.io], resources: [leaderworkersets], verbs: [list, watch]}
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes], verbs: [list, watch]}
  {{- end }}
  {{- if include "berth.isScheduler" . }}
  # Allocating devices. Berth creates and deletes only the claims for a pod's extended resources.
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get, update, create, delete]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status, resourceclaims/binding], verbs: [update]}
  # Binding a pod, checking a binding whose reply was lost, and preempting.
  - {apiGroups: [""], resources: [pods/binding], verbs: [create]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods], verbs: [get, delete]}
  # Binding volumes.
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims], verbs: [patch]}
  {{- if has "gang" $configured }}
  # Groups' status. It is no subresource in Volcano's definition, nor in some of Koordinator's.
  - {apiGroups: [scheduling.x-k8s.io], resources: [podgroups/status], verbs: [patch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [podgroups], verbs: [patch]}
  - {apiGroups: [scheduling.sigs.k8s.io], resources: [podgroups, podgroups/status], verbs: [patch]}
  {{- end }}
  {{- if has "quota" $configured }}
  # Quotas' status. It is no subresource in some of Koordinator's definitions.
  - {apiGroups: [scheduling.x-k8s.io], resources: [elasticquotas/status], verbs: [patch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [queues/status], verbs: [patch]}
  - {apiGroups: [scheduling.sigs.k8s.io], resources: [elasticquotas, elasticquotas/status], verbs: [patch]}
  {{- end }}
  {{- range $plugin := .Values.plugins }}
  {{- range .writes }}
  {{- $parts := splitList "." . }}
  # Written by {{ $plugin.name }}.
  - {apiGroups: [{{ rest $parts | join "." | quote }}], resources: [{{ first $parts }}/status], verbs: [patch]}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- with include "berth.rebalancing" . }}
  # Rebalancing.
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
  {{- if and (eq . "moves") (include "berth.isScheduler" $) }}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # An annotation marks the nodes that are being emptied.
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- end }}
  {{- end }}
  {{- if not (include "berth.isShadow" .) }}
  # About pods, and about nodes in the namespace `default`.
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
  {{- end }}
  # Most clusters let everyone read this, but not all.
  - {nonResourceURLs: [/version], verbs: [get]}
  {{- range $plugin := .Values.plugins }}
  {{- range .reads }}
  {{- if eq . "secrets" }}{{ fail (printf "plugins: %s reads secrets, which are never offered to plugins" $plugin.name) }}{{ end }}
  {{- $parts := splitList "." . }}
  # Read by {{ $plugin.name }}.
  - {apiGroups: [{{ rest $parts | join "." | quote }}], resources: [{{ first $parts | quote }}], verbs: [list, watch]}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "berth.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- if include "berth.isScheduler" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $lease.resourceNamespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease.resourceName | quote }}]
    verbs: [get, update]
  # RBAC cannot restrict a POST by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $lease.resourceNamespace | quote }}
  labels: {{- include "berth.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
