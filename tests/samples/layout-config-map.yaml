kind: ConfigMap
data:
  config.yaml: |
    version: v1
    mig-configs:
      a:
        - devices: all
          mig-enabled: true
          mig-devices: {1g.10gb+me: 1, 2g.20gb: 3}
