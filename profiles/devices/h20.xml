<device version="1" name="h20" product="NVIDIA H20" pci-ids="0x232910DE"
        capability="9.0" sms="78" boost-mhz="1980" min-mhz="345" step-mhz="15"
        memory-mib="97871" reserved-mib="586" process-mib="520"
        dram-gbs="4023" l2-kib="61440" idle-power-w="74" tdp-w="500"
        green-min-sms="8" green-step-sms="8"
        origin="catalogue"
        method="Published figures, not measured here. Its MIG sizes are estimates; import nvidia-smi mig -lgip for its own. From gh200: min-mhz, step-mhz, process-mib, l2-kib.">
  <!-- PCI id and product name: the list of supported GPUs in NVIDIA's open kernel modules.
       SMs and usable memory: a published printout of PyTorch's device properties. Total memory
       and power: published output of nvidia-smi. Clocks: scitix/sichek,
       components/nvidia/config/0x232910de.yaml. Bandwidth: that memory clock on the bus of
       gh200.
       MIG names: the GPU Operator's default config. The instances have the memory of those of
       gh200, and the same fraction of the SMs, rounded down to a TPC. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.12gb" id="19" slices="1" sms="8" memory-mib="11264" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.24gb" id="15" slices="1" sms="14" memory-mib="23552" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.24gb" id="14" slices="2" sms="18" memory-mib="23552" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.48gb" id="9" slices="3" sms="34" memory-mib="47616" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.48gb" id="5" slices="4" sms="36" memory-mib="47616" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.96gb" id="0" slices="7" sms="78" memory-mib="95232" slots="8" starts="0" max-instances="1"/>
</device>
