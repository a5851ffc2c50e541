# A note reaches the later hooks of its own cycle, and a cycle keeps 16 events.
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: admitted, labels: {PreEnqueue: note, PreFilter: read}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: noted, labels: {PreFilter: note, Bind: read}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: other, labels: {Bind: read}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: talker, labels: {Bind: chatter}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
