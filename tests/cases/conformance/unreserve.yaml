# A failure or a rejection after Reserve leads to Unreserve. The rejected pod is last, so nothing retries it.
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: permit, labels: {Permit: fail}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: pre-bind, labels: {PreBind: fail}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bind, labels: {Bind: fail}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: reserve, labels: {Reserve: reject}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
