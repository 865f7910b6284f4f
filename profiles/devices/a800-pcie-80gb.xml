<device version="1" name="a800-pcie-80gb" product="NVIDIA A800 80GB PCIe" pci-ids="0x20F510DE"
        capability="8.0" sms="108" boost-mhz="1410" min-mhz="210" step-mhz="15"
        memory-mib="81920" reserved-mib="869" process-mib="420"
        dram-gbs="1935" l2-kib="40960" idle-power-w="45"
        green-min-sms="4" green-step-sms="2"
        origin="estimated"
        method="Not from a capture of this card; import its deviceQuery and nvidia-smi -q -x. From a100-pcie-80gb: sms, boost-mhz, min-mhz, step-mhz, memory-mib, reserved-mib, process-mib, dram-gbs, l2-kib, idle-power-w.">
  <!-- PCI id and product name: the list of supported GPUs in NVIDIA's open kernel modules.
       The GPU Operator's default config gives it the MIG profiles of a100-pcie-80gb. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="167936" threads-per-block="1024" shared-bytes-per-block="166912"/>
  <contention kind="default"/>
  <mig-profile name="1g.10gb" id="19" slices="1" sms="14" memory-mib="9728" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.20gb" id="15" slices="1" sms="14" memory-mib="19968" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.20gb" id="14" slices="2" sms="28" memory-mib="19968" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.40gb" id="9" slices="3" sms="42" memory-mib="40192" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.40gb" id="5" slices="4" sms="56" memory-mib="40192" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.80gb" id="0" slices="7" sms="98" memory-mib="80640" slots="8" starts="0" max-instances="1"/>
</device>
