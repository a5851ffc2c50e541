image:
  # Built from deploy/Containerfile.
  repository: berth
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and the others stand by with the cluster loaded.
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
#  - name: rack-aware
#    url: oci://REGISTRY/rack-aware:1  # or https://

# Compile the plugins of the image and of ConfigMaps before the scheduler starts.
precompile: true
# A Secret of type kubernetes.io/dockerconfigjson, for oci:// plugins.
registrySecret: ""

# Probes and metrics. On an IPv6 cluster, use "[::]:10270".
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
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Replaces the default, which prefers one replica a node.
affinity: {}
