<device version="1" name="b300" product="NVIDIA B300 SXM6 AC" pci-ids="0x318210DE"
        capability="10.3" sms="148" boost-mhz="2032" min-mhz="120" step-mhz="7.5"
        memory-mib="275040" reserved-mib="954" process-mib="620"
        dram-gbs="7672" l2-kib="129536" idle-power-w="198" tdp-w="1100"
        green-min-sms="8" green-step-sms="8"
        origin="catalogue"
        method="Published figures, not measured here. Its MIG sizes are estimates; import nvidia-smi mig -lgip for its own. From b200: min-mhz, step-mhz, process-mib.">
  <!-- SMs, clock, usable memory, bandwidth, cache and power: a published microbenchmark study
       of this card. Name, capability and total memory: published output of nvidia-smi.
       PCI id and MIG names: the GPU Operator's default config. The instances have the SMs of
       those of b200, as users report for 1g.34gb and 3g.135gb, and the same fraction of the
       memory. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.34gb" id="19" slices="1" sms="18" memory-mib="31488" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.67gb" id="15" slices="1" sms="30" memory-mib="67840" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.67gb" id="14" slices="2" sms="36" memory-mib="67840" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.135gb" id="9" slices="3" sms="70" memory-mib="136704" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.135gb" id="5" slices="4" sms="72" memory-mib="136704" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.269gb" id="0" slices="7" sms="148" memory-mib="273920" slots="8" starts="0" max-instances="1"/>
</device>
