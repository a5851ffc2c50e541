# PostFilter follows a rejection unless more room would not help, and its requests are checked.
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: loud, labels: {role: noisy, protected: "yes"}}
spec: {schedulerName: berth, nodeName: n1, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: clears, labels: {role: quiet, PostFilter: clear}}
spec: {schedulerName: berth, priority: 10, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: weak, labels: {PreFilter: reject, PostFilter: clear}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: lost, labels: {PreFilter: reject, PostFilter: nominate-nowhere}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: hopeless, labels: {PreFilter: give-up}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
