<device version="1" name="a10g" product="NVIDIA A10G" pci-ids="0x223710DE"
        capability="8.6" sms="80" boost-mhz="1710" min-mhz="210" step-mhz="15"
        memory-mib="23028" reserved-mib="512" process-mib="260"
        dram-gbs="600" l2-kib="6144" idle-power-w="57" tdp-w="300"
        green-min-sms="4" green-step-sms="2"
        origin="catalogue"
        method="Published figures, not measured here. From a10: process-mib, dram-gbs, l2-kib.">
  <!-- Identity, memory, clocks and power: nvidia-smi -q -x in SpareCores/sc-inspector-data,
       data/aws/g5.xlarge/nvidia_smi/stdout.
       SMs and capability: a published printout of PyTorch's device properties. -->
  <limits threads-per-sm="1536" blocks-per-sm="16" registers-per-sm="65536"
          shared-bytes-per-sm="102400" threads-per-block="1024" shared-bytes-per-block="101376"/>
  <contention kind="default"/>
</device>
