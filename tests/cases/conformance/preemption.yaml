# Only evicting `loud` makes the cluster quiet.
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
metadata: {name: loud, labels: {role: noisy}}
spec:
  schedulerName: berth
  nodeName: n1
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: guarded, labels: {role: plain, protected: "yes"}}
spec:
  schedulerName: berth
  nodeName: n2
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: reader, labels: {role: quiet}}
spec:
  schedulerName: berth
  priority: 10
  containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]
