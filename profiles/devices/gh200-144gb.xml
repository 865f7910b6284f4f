<device version="1" name="gh200-144gb" product="NVIDIA GH200 144G HBM3e" pci-ids="0x234810DE"
        capability="9.0" sms="132" boost-mhz="1980" min-mhz="345" step-mhz="15"
        memory-mib="146831" reserved-mib="615" process-mib="520"
        dram-gbs="4800" l2-kib="61440" idle-power-w="77"
        green-min-sms="8" green-step-sms="8" green-sms="120"
        origin="catalogue"
        method="Published figures, not measured here. Its larger MIG sizes are estimates; import nvidia-smi mig -lgip for its own. From h200-sxm: min-mhz, step-mhz, process-mib, reserved-mib, dram-gbs, l2-kib, idle-power-w, green-sms.">
  <!-- SMs, clock and memory: users' published reports of nvidia-smi.
       PCI id, and MIG profiles up to 2g: nvidia-smi mig -lgip in NVIDIA/mig-parted#139. The
       larger have the SMs of those of h200-sxm, and the same fraction of the memory.
       MIG names: the GPU Operator's default config. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.18gb" id="19" slices="1" sms="16" memory-mib="17920" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.36gb" id="15" slices="1" sms="26" memory-mib="36096" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.36gb" id="14" slices="2" sms="32" memory-mib="36096" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.72gb" id="9" slices="3" sms="60" memory-mib="72448" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.72gb" id="5" slices="4" sms="64" memory-mib="72448" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.144gb" id="0" slices="7" sms="132" memory-mib="145920" slots="8" starts="0" max-instances="1"/>
</device>
