image:
  # Built from deploy/Containerfile.
  repository: berth
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# run: a second scheduler, for the pods that name it. extender: serves the plugins to kube-scheduler.
# shadow: one replica with read-only rights, which reports how it judges another scheduler's bindings.
mode: run

# Installs the kinds that the gang, quota and topology plugins read. They stay when the chart is uninstalled.
customResources:
  podGroups: false
  elasticQuotas: false
  # Volcano's PodGroup and Queue.
  volcanoPodGroups: false
  queues: false
  nodeResourceTopologies: false

# With `run`, one leads and the others stand by with the cluster loaded. With `extender`, all answer.
replicas: 2

# A KubeSchedulerConfiguration, without apiVersion and kind. A change is reloaded with no restart.
config:
  profiles:
    - schedulerName: berth

# Added to the profiles above, in this order.
plugins: []
#  - name: topology                    # /opt/berth/plugins/topology.wasm in the image
#    weight: 2
#    args:                             # as in pluginConfig, without guestURL
#      guestConfig: {strategy: LeastAllocated}
#    reads: [noderesourcetopologies.topology.node.k8s.io]   # RESOURCE.GROUP; see `aot inspect`
#  - name: same-team
#    configMap: same-team              # its key same-team.wasm
#    profiles: [berth]                 # every profile if left out
#    writes: [teams.example.com]       # the kinds whose status it writes
#  - name: rack-aware
#    url: oci://REGISTRY/rack-aware:1  # or https://

# Compile the plugins of the image and of ConfigMaps before the scheduler starts.
precompile: true
# A Secret of type kubernetes.io/dockerconfigjson, for oci:// plugins.
registrySecret: ""

# With `run`: webhooks that keep Berth and other schedulers from giving away the same room.
guard:
  enabled: true
  # The API server must reach the pods on this port.
  port: 10272
  # A Secret of your own with tls.crt, tls.key and ca.crt. The chart makes one if this is empty.
  tlsSecret: ""
  # With tlsSecret, where Helm cannot read it, as in `helm template`: the CA as PEM, and the token made from the key.
  caBundle: ""
  token: ""

# With `run`: lets every authenticated user ask the leader, with `kubectl berth`, about the pods that they can read.
answers:
  enabled: true

# Before an upgrade changes anything, a pod runs `scheduler-shim check` with the new image, config and plugins.
check:
  enabled: true
  # If empty, the pod requests nothing, so that it fits a full cluster, and has the replicas' limits.
  resources: {}

# With `extender`, set one of the first three.
extender:
  # The chart makes the certificates, kube-scheduler's too. Not for `helm template`, which makes new ones each time.
  generateCertificates: false
  # A Secret of your own with tls.crt, tls.key and, to verify clients, ca.crt.
  tlsSecret: ""
  # Any pod can then run your plugins.
  plainHTTP: false
  # With TLS: answer only a kube-scheduler whose client certificate is from ca.crt.
  verifyClients: true
  # A fixed address for the Service. A kube-scheduler on the host's network cannot resolve its name.
  clusterIP: ""

# Gives Berth's requests the priority that the API server gives kube-scheduler's.
flowSchema:
  create: true
  leasePriorityLevel: leader-election
  priorityLevel: workload-high

# The `labels` are those by which your Prometheus or Grafana selects such objects.
monitoring:
  # A headless Service for /metrics. The ServiceMonitor brings it too.
  service:
    enabled: false
  # This and `alerts` need the Prometheus Operator's kinds.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
    # For an extender with TLS. If empty, Prometheus trusts the Secret's ca.crt, and expects the extender's Service's name.
    tlsConfig: {}
  # A PrometheusRule.
  alerts:
    enabled: false
    labels: {}
    # The names of alerts to leave out.
    disabled: []
    # How long a gang may save up room before BerthRoomSavedForLong.
    savedRoomSeconds: 1800
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    # If empty, grafana_dashboard: "1".
    labels: {}
  # How alerts and the dashboard select this release's series, such as job="berth". If empty, as the ServiceMonitor labels them.
  selector: ""

# Probes, metrics and the extender's verbs. On an IPv6 cluster, use "[::]:10270".
listen: 0.0.0.0:10270
# Levels; the format is always JSON.
log: info
# Such as --node-selector=pool=gpu.
extraArgs: []
env: []

# For both containers. A memory limit must leave room for aot, which runs in either.
resources:
  requests: {cpu: 500m, memory: 512Mi}

# No fsGroup: the kubelet would make the cache group-writable, and such a cache is refused.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
podAnnotations: {}
# Gives the replicas, except a shadow, the class system-cluster-critical, and a ResourceQuota that allows it.
systemPriority: true
# A class of your own, in place of that.
priorityClassName: ""
# Runs every replica on this node without asking kube-scheduler, which may be waiting for the extender.
nodeName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Replaces the default, which prefers one replica a node.
affinity: {}
