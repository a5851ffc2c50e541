apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: berth
    plugins:
      multiPoint:
        enabled: [{name: @NAME@}]
    pluginConfig:
      - name: @NAME@
        args:
          guestURL: file://@NAME@.wasm
          guestConfig: {label: team}
