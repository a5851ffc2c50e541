apiVersion: v1
kind: ConfigMap
metadata: {{- include "berth.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- include "berth.config" . | nindent 4 }}
