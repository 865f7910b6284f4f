<device version="1" name="l40" product="NVIDIA L40" pci-ids="0x26B510DE"
        capability="8.9" sms="142" boost-mhz="2490" min-mhz="210" step-mhz="15"
        memory-mib="46068" reserved-mib="611" process-mib="430"
        dram-gbs="864" l2-kib="98304" idle-power-w="35" tdp-w="300"
        green-min-sms="4" green-step-sms="2"
        origin="catalogue"
        method="Published figures, not measured here. From l40s: min-mhz, step-mhz, process-mib, dram-gbs, l2-kib, idle-power-w.">
  <!-- PCI id and product name: the list of supported GPUs in NVIDIA's open kernel modules.
       SMs, clock and usable memory: a published run of OpenCL-Benchmark, with driver 580.
       Total memory and power limit: published output of nvidia-smi, with ECC on. -->
  <limits threads-per-sm="1536" blocks-per-sm="24" registers-per-sm="65536"
          shared-bytes-per-sm="102400" threads-per-block="1024" shared-bytes-per-block="101376"/>
  <contention kind="default"/>
</device>
