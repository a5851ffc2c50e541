# One pod is allowed while it waits, and one waits in vain.
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: early, labels: {role: waits}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 300m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: host, labels: {role: allows}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 200m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: late, labels: {role: waits}}
spec:
  schedulerName: berth
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
