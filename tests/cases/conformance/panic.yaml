# A panic fails one pod, and a new instance places the next.
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: doomed, labels: {role: panics}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: next, labels: {role: plain}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
