# The test links conformance.wasm to the plugin in one language.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: berth
    plugins:
      multiPoint:
        enabled: [{name: conformance, weight: 100}]
    pluginConfig:
      - name: conformance
        args: {guestURL: "file://conformance.wasm", timeout: 60s, guestConfig: {closed: c}}
