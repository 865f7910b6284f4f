<device version="1" name="h200-nvl" product="NVIDIA H200 NVL" pci-ids="0x233B10DE"
        capability="9.0" sms="132" boost-mhz="1785" min-mhz="345" step-mhz="15"
        memory-mib="143771" reserved-mib="615" process-mib="520"
        dram-gbs="4800" l2-kib="61440" idle-power-w="77" tdp-w="600"
        green-min-sms="8" green-step-sms="8" green-sms="120"
        origin="catalogue"
        method="Published figures, not measured here. From h200-sxm: min-mhz, step-mhz, process-mib, reserved-mib, dram-gbs, l2-kib, idle-power-w, green-sms.">
  <!-- PCI id and product name: the list of supported GPUs in NVIDIA's open kernel modules.
       SMs, clock, memory and power limit: users' published reports of nvidia-smi.
       MIG profiles: those of h200-sxm, with which the GPU Operator's default config groups it. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.18gb" id="19" slices="1" sms="16" memory-mib="16384" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.35gb" id="15" slices="1" sms="26" memory-mib="33024" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.35gb" id="14" slices="2" sms="32" memory-mib="33024" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.71gb" id="9" slices="3" sms="60" memory-mib="71168" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.71gb" id="5" slices="4" sms="64" memory-mib="71168" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.141gb" id="0" slices="7" sms="132" memory-mib="143104" slots="8" starts="0" max-instances="1"/>
</device>
