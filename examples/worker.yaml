# A pod for `simulate --fit` to copy.
apiVersion: v1
kind: Pod
metadata: {name: worker}
spec:
  containers: [{name: worker, image: "worker:1", resources: {requests: {cpu: "1", memory: 1Gi}}}]
