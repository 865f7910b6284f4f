<device version="1" name="h800-sxm" product="NVIDIA H800" pci-ids="0x232410DE"
        capability="9.0" sms="132" boost-mhz="1980" min-mhz="345" step-mhz="15"
        memory-mib="81559" reserved-mib="480" process-mib="520"
        dram-gbs="3350" l2-kib="51200" idle-power-w="69"
        green-min-sms="8" green-step-sms="8" green-sms="120"
        origin="estimated"
        method="Not from a capture of this card; import its deviceQuery and nvidia-smi -q -x. From h100-sxm: sms, boost-mhz, min-mhz, step-mhz, memory-mib, reserved-mib, process-mib, dram-gbs, l2-kib, idle-power-w, green-sms.">
  <!-- PCI id and product name: the list of supported GPUs in NVIDIA's open kernel modules.
       The GPU Operator's default config gives it the MIG profiles of h100-sxm. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.10gb" id="19" slices="1" sms="16" memory-mib="9984" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.20gb" id="15" slices="1" sms="26" memory-mib="20096" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.20gb" id="14" slices="2" sms="32" memory-mib="20096" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.40gb" id="9" slices="3" sms="60" memory-mib="40448" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.40gb" id="5" slices="4" sms="64" memory-mib="40448" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.80gb" id="0" slices="7" sms="132" memory-mib="81152" slots="8" starts="0" max-instances="1"/>
</device>
