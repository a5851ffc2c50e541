# The queue takes the largest pod first, and the share `patient` last.
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: n2, labels: {zone: b}}
status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: n3, labels: {zone: c}}
status: {allocatable: {cpu: "16", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: small, labels: {role: limited}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: patient, labels: {role: patient}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 900m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: large, labels: {role: plain}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 500m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: gated, labels: {role: gated}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
