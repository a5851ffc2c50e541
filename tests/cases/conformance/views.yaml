# Something for every view to show.
apiVersion: v1
kind: Node
metadata:
  name: n1
  labels: {zone: a, cores: "16", eight-by: exactly8, empty: ""}
  annotations: {note: a text of more than sixty-four bytes has its length stored in two parts}
spec:
  taints:
    - {key: dedicated, value: batch, effect: NoSchedule}
    - {key: worn, value: badly, effect: PreferNoSchedule}
status:
  allocatable: {cpu: "4", memory: 16Gi, ephemeral-storage: 9Gi, pods: "110", example.com/widget: "3"}
  conditions: [{type: Ready, status: "True"}]
  images: [{names: ["app:1"], sizeBytes: 1234}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prices, namespace: default}
data: {binary: 1.5Gi, exponent: 12e2, huge: 9E, milli: 250m, tiny: 1n, typo: 1GB}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /data}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
status: {phase: Bound}
---
apiVersion: v1
kind: Pod
metadata: {name: neighbour, labels: {app: db}}
spec:
  nodeName: n1
  containers: [{name: app, image: app, resources: {requests: {cpu: 300m}}}]
  affinity:
    podAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 7, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {role: described}}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: rich
  labels: {role: described}
  annotations: {greeting: grüß dich}
  creationTimestamp: "2024-01-02T03:04:05Z"
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: nightly, uid: job-uid, controller: true}]
spec:
  schedulerName: berth
  priority: -5
  hostPID: true
  activeDeadlineSeconds: 600
  nodeSelector: {zone: a}
  tolerations: [{key: dedicated, value: batch, effect: NoSchedule}]
  initContainers: [{name: proxy, image: "proxy:2", restartPolicy: Always}]
  containers:
    - name: app
      image: "app:1"
      ports: [{containerPort: 80, hostPort: 8080}]
      resources:
        requests: {cpu: 250m, memory: 1Gi, ephemeral-storage: 2Gi, example.com/widget: "2"}
        limits: {example.com/widget: "2"}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: data}}
    - {name: raw, gcePersistentDisk: {pdName: archive, readOnly: true}}
  topologySpreadConstraints:
    - {topologyKey: zone, maxSkew: 2, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {role: described}}}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions:
              - {key: cores, operator: Gt, values: ["8"]}
              - {key: zone, operator: NotIn, values: [b, c]}
              - {key: empty, operator: Exists}
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 3
          preference:
            matchExpressions: [{key: cores, operator: Lt, values: ["8"]}, {key: spot, operator: DoesNotExist}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        - {topologyKey: zone, namespaces: [other], namespaceSelector: {}, labelSelector: {matchLabels: {app: web}}}
