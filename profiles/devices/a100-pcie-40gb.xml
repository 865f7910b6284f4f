<device version="1" name="a100-pcie-40gb" product="NVIDIA A100-PCIE-40GB" pci-ids="0x20F110DE 0x20B110DE"
        capability="8.0" sms="108" boost-mhz="1410" min-mhz="210" step-mhz="15"
        memory-mib="40960" reserved-mib="518" process-mib="420"
        dram-gbs="1555" l2-kib="40960" idle-power-w="35" tdp-w="250"
        green-min-sms="4" green-step-sms="2" origin="catalogue"
        method="Published figures, not measured here. Idle power, reserved memory and process overhead are typical values.">
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="167936" threads-per-block="1024" shared-bytes-per-block="166912"/>
  <contention kind="default"/>
  <mig-profile name="1g.5gb" id="19" slices="1" sms="14" memory-mib="4864" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.10gb" id="15" slices="1" sms="14" memory-mib="9856" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.10gb" id="14" slices="2" sms="28" memory-mib="9856" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.20gb" id="9" slices="3" sms="42" memory-mib="19968" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.20gb" id="5" slices="4" sms="56" memory-mib="19968" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.40gb" id="0" slices="7" sms="98" memory-mib="40192" slots="8" starts="0" max-instances="1"/>
</device>
