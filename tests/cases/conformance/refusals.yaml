# Each pod gets a status, score or request that its hook may not give.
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
kind: Pod
metadata: {name: enqueue-skips, labels: {PreEnqueue: skip}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: pre-filter-waits, labels: {PreFilter: wait}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: misnames, labels: {PreFilter: misname}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: hoards, labels: {PreFilter: hoard}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: filter-skips, labels: {Filter: skip}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: filter-fails, labels: {Filter: fail}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: pre-score-rejects, labels: {PreScore: reject}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: scores-raw, labels: {Score: raw}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: overfills, labels: {Reserve: overfill}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: permit-skips, labels: {Permit: skip}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: pre-bind-waits, labels: {PreBind: wait}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
