<device version="1" name="p100-sxm2" product="Tesla P100-SXM2-16GB" pci-ids="0x15F910DE"
        capability="6.0" sms="56" boost-mhz="1480"
        memory-mib="16384" reserved-mib="110" process-mib="260"
        dram-gbs="732" l2-kib="4096" idle-power-w="27"
        green-min-sms="2" green-step-sms="2"
        origin="catalogue"
        method="Published figures, not measured here. From p100: sms, memory-mib, reserved-mib, process-mib, dram-gbs, l2-kib, idle-power-w.">
  <!-- Clock and capability: a published log of TensorFlow's device properties. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="65536" threads-per-block="1024" shared-bytes-per-block="49152"/>
  <contention kind="default"/>
</device>
