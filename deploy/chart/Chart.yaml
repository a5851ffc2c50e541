apiVersion: v2
name: berth
description: A Kubernetes scheduler that runs WebAssembly plugins
type: application
version: 0.1.0
appVersion: 0.1.0
