# A Skip spares the hook that would fail, and a limit counts only from PreFilter.
apiVersion: v1
kind: Node
metadata: {name: n2, labels: {zone: b}}
status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: unscored, labels: {PreScore: skip, Score: raw}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unfiltered, labels: {PreFilter: skip, Filter: fail}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: limited, labels: {PreFilter: limit}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bind, labels: {Bind: skip}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: misplaced, labels: {PreEnqueue: limit, PreScore: nominate-nowhere}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
