apiVersion: v2
name: berth
description: A Kubernetes scheduler that runs WebAssembly plugins
type: application
version: 0.2.0
appVersion: 0.2.0
