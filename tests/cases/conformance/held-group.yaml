# One member waits, so neither is bound until a third pod allows them.
apiVersion: v1
kind: Node
metadata: {name: n1, labels: {zone: a}}
status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}}
---
apiVersion: v1
kind: Pod
metadata: {name: first, labels: {role: member}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: second, labels: {role: member, Permit: wait}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: third, labels: {role: allows}}
spec: {schedulerName: berth, containers: [{name: app, image: app}]}
