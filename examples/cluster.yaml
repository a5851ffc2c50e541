# Three nodes, one running pod, and some work to place.
apiVersion: v1
kind: NodeList
items:
  - metadata:
      name: node-0
      labels: {kubernetes.io/hostname: node-0, topology.kubernetes.io/zone: a, team: web}
    status: &status
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  - metadata:
      name: node-1
      labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: b, team: web}
    status: *status
  - metadata:
      name: node-2
      labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: c, team: data}
    status: *status
---
apiVersion: v1
kind: Pod
metadata: {name: cache}
spec:
  nodeName: node-0
  containers:
    - name: cache
      image: cache:1
      resources:
        requests: {cpu: "2", memory: 8Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web}
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, team: web}
    spec:
      schedulerName: berth
      containers:
        - name: web
          image: web:1
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: report
  labels: {team: data}
spec:
  schedulerName: berth
  containers:
    - name: report
      image: report:1
      resources:
        requests: {cpu: "7", memory: 40Gi}
