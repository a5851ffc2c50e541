# Six nodes in three zones, the pods that run on them, and one that waits.
apiVersion: v1
kind: NodeList
items:
  - metadata: {name: a1, labels: {kubernetes.io/hostname: a1, topology.kubernetes.io/zone: a, team: web}}
    status: &status
      allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
  - metadata: {name: a2, labels: {kubernetes.io/hostname: a2, topology.kubernetes.io/zone: a, team: data}}
    status: *status
  - metadata: {name: b1, labels: {kubernetes.io/hostname: b1, topology.kubernetes.io/zone: b, team: web}}
    status: *status
  - metadata: {name: b2, labels: {kubernetes.io/hostname: b2, topology.kubernetes.io/zone: b, team: data}}
    status: *status
  - metadata: {name: c1, labels: {kubernetes.io/hostname: c1, topology.kubernetes.io/zone: c, team: web}}
    status: *status
  - metadata: {name: c2, labels: {kubernetes.io/hostname: c2, topology.kubernetes.io/zone: c, team: web}}
    status: *status
---
apiVersion: v1
kind: PodList
items:
  - metadata:
      <<: &shop
        labels: {app: shop, team: web}
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: shop, uid: shop, controller: true}]
      name: shop-0
    spec:
      nodeName: a1
      containers: &shop-containers [{name: shop, image: "shop:1", resources: {requests: {cpu: "2", memory: 4Gi}}}]
  - {metadata: {<<: *shop, name: shop-1}, spec: {nodeName: a1, containers: *shop-containers}}
  - {metadata: {<<: *shop, name: shop-2}, spec: {nodeName: b1, containers: *shop-containers}}
  - {metadata: {<<: *shop, name: shop-3}, spec: {nodeName: c1, containers: *shop-containers}}
  - {metadata: {<<: *shop, name: shop-4}, spec: {nodeName: c2, containers: *shop-containers}}
  - metadata:
      <<: &cart
        labels: {app: cart, team: web}
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cart, uid: cart, controller: true}]
      name: cart-0
    spec:
      nodeName: a1
      containers: &cart-containers [{name: cart, image: "cart:1", resources: {requests: {cpu: "1", memory: 2Gi}}}]
  - {metadata: {<<: *cart, name: cart-1}, spec: {nodeName: b1, containers: *cart-containers}}
  - {metadata: {<<: *cart, name: cart-2}, spec: {nodeName: b1, containers: *cart-containers}}
  - {metadata: {<<: *cart, name: cart-3}, spec: {nodeName: c2, containers: *cart-containers}}
  - metadata:
      <<: &index
        labels: {app: index, team: data}
        ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: index, uid: index, controller: true}]
      name: index-0
    spec:
      nodeName: a2
      containers: &index-containers [{name: index, image: "index:1", resources: {requests: {cpu: "2", memory: 12Gi}}}]
  - {metadata: {<<: *index, name: index-1}, spec: {nodeName: a2, containers: *index-containers}}
  - {metadata: {<<: *index, name: index-2}, spec: {nodeName: b2, containers: *index-containers}}
---
apiVersion: v1
kind: Pod
metadata: {name: report, labels: {team: data}}
spec:
  schedulerName: berth
  containers: [{name: report, image: "report:1", resources: {requests: {cpu: "1", memory: 4Gi}}}]
