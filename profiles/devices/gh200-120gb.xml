<device version="1" name="gh200-120gb" product="NVIDIA GH200 120GB" pci-ids="0x234210DE"
        capability="9.0" sms="132" boost-mhz="1980" min-mhz="345" step-mhz="15"
        memory-mib="97871" reserved-mib="1103" process-mib="520"
        dram-gbs="4023" l2-kib="61440" idle-power-w="69"
        green-min-sms="8" green-step-sms="8" green-sms="120"
        origin="catalogue"
        method="Published figures, not measured here. From h100-sxm: min-mhz, step-mhz, process-mib, idle-power-w, green-sms.">
  <!-- PCI id and product name: the list of supported GPUs in NVIDIA's open kernel modules.
       SMs, clock, usable memory, bandwidth and cache: published output of deviceQuery. Total
       memory: published output of nvidia-smi. The 120GB of its name is the CPU's memory.
       MIG profiles: nvidia-smi mig -lgip in
       kf-cuanschutz/NVIDIA_Grace_Hopper_benchmarking_logs_. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.12gb" id="19" slices="1" sms="16" memory-mib="11264" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.24gb" id="15" slices="1" sms="26" memory-mib="23552" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.24gb" id="14" slices="2" sms="32" memory-mib="23552" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.48gb" id="9" slices="3" sms="60" memory-mib="47616" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.48gb" id="5" slices="4" sms="64" memory-mib="47616" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.96gb" id="0" slices="7" sms="132" memory-mib="95232" slots="8" starts="0" max-instances="1"/>
</device>
