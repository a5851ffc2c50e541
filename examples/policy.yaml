# A config that keeps each pod on its team's nodes. Run it from the folder that has dist/.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
  - schedulerName: berth
    plugins: {multiPoint: {enabled: [{name: rules}]}}
    pluginConfig:
      - name: rules
        args:
          guestURL: file://dist/plugins/rules.wasm
          guestConfig:
            filter:
              - expression: node.metadata.labels[?'team'] == pod.metadata.labels[?'team']
                message: node(s) belonged to another team
