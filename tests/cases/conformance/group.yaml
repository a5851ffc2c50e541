# The group must go to zone a, though n2 scores higher.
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
metadata: {name: first, labels: {role: member}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: second, labels: {role: member}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
