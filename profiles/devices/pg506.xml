<device version="1" name="pg506" product="NVIDIA PG506-232" pci-ids="0x20B610DE"
        capability="8.0" sms="124" boost-mhz="1410" min-mhz="210" step-mhz="15"
        memory-mib="98304" reserved-mib="847" process-mib="420"
        dram-gbs="2447" idle-power-w="67"
        green-min-sms="4" green-step-sms="2"
        origin="catalogue"
        method="Published figures, not measured here. Its MIG sizes are estimates; import nvidia-smi mig -lgip for its own. From a100-sxm-80gb: boost-mhz, min-mhz, step-mhz, process-mib, idle-power-w.">
  <!-- PCI id and product name: the list of supported GPUs in NVIDIA's open kernel modules.
       SMs, memory and bandwidth: users' published printouts of nvidia-smi and of CUDA's device
       properties.
       MIG names: the GPU Operator's default config. The instances have the SMs of those of
       a100-sxm-80gb, and the same fraction of the memory. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="167936" threads-per-block="1024" shared-bytes-per-block="166912"/>
  <contention kind="default"/>
  <mig-profile name="1g.12gb" id="19" slices="1" sms="14" memory-mib="11520" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.24gb" id="15" slices="1" sms="14" memory-mib="23808" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.24gb" id="14" slices="2" sms="28" memory-mib="23808" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.48gb" id="9" slices="3" sms="42" memory-mib="48128" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.48gb" id="5" slices="4" sms="56" memory-mib="48128" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.96gb" id="0" slices="7" sms="98" memory-mib="96768" slots="8" starts="0" max-instances="1"/>
</device>
