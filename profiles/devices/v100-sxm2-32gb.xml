<device version="1" name="v100-sxm2-32gb" product="Tesla V100-SXM2-32GB" pci-ids="0x1DB510DE"
        capability="7.0" sms="80" boost-mhz="1530" min-mhz="135" step-mhz="7.5"
        memory-mib="32768" reserved-mib="274" process-mib="310"
        dram-gbs="898" l2-kib="6144" idle-power-w="42" tdp-w="300"
        green-min-sms="2" green-step-sms="2"
        origin="catalogue"
        method="Published figures, not measured here. From v100-sxm2: process-mib.">
  <!-- Identity, memory, clocks and power: nvidia-smi -q -x in SpareCores/sc-inspector-data,
       data/aws/p3dn.24xlarge/nvidia_smi/stdout.
       SMs, bandwidth and cache: published output of deviceQuery. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="98304" threads-per-block="1024" shared-bytes-per-block="98304"/>
  <contention kind="default"/>
</device>
