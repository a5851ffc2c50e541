# Two nodes and three pods, for `simulate` or a throwaway control plane.
apiVersion: v1
kind: Node
metadata:
  name: node-a
  labels: {team: web}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-b
  labels: {team: data}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
  labels: {team: web}
spec:
  schedulerName: berth
  containers: [{name: app, image: "shop:1"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: report
  labels: {team: data}
spec:
  schedulerName: berth
  containers: [{name: app, image: "report:1"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: stray
  labels: {team: games}
spec:
  schedulerName: berth
  containers: [{name: app, image: "stray:1"}]
