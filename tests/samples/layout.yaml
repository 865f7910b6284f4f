version: v1
mig-configs:
  a:
    - device-filter: ["0x233010DE"]
      devices: [0, 1]
      mig-enabled: true
      mig-devices: &small
        "1g.10gb": 2
        "3g.40gb": 1
    - {devices: [2], mig-enabled: true, mig-devices: *small}
    - devices: [3]
      mig-enabled: false
