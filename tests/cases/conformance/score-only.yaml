# Only the best node is filtered, and the second of two equal pods is scored only on the node that has changed.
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
metadata: {name: one, labels: {role: score-only, Filter: log}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: two, labels: {role: score-only, Filter: log}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
