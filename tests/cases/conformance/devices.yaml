# The plugin prefers the last device.
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: n1}
spec:
  driver: gpu.example.com
  nodeName: n1
  pool: {name: n1, generation: 1, resourceSliceCount: 1}
  devices:
    - {name: gpu-0, attributes: {model: {string: a100}}, capacity: {memory: {value: 40Gi}}}
    - {name: gpu-1, attributes: {model: {string: h100}}, capacity: {memory: {value: 80Gi}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: training}
spec: {devices: {requests: [{name: card, exactly: {deviceClassName: gpu, count: 1}}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: trainer, labels: {role: plain}}
spec:
  schedulerName: berth
  resourceClaims: [{name: gpu, resourceClaimName: training}]
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
