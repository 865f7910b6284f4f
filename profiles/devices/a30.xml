<device version="1" name="a30" product="NVIDIA A30" pci-ids="0x20B710DE"
        capability="8.0" sms="56" boost-mhz="1440" min-mhz="210" step-mhz="15"
        memory-mib="24576" reserved-mib="410" process-mib="230"
        dram-gbs="933" l2-kib="24576" idle-power-w="30" tdp-w="165"
        green-min-sms="4" green-step-sms="2" origin="catalogue"
        method="Published figures, not measured here. Idle power, reserved memory and process overhead are typical values.">
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="167936" threads-per-block="1024" shared-bytes-per-block="166912"/>
  <contention kind="default"/>
  <mig-profile name="1g.6gb" id="14" slices="1" sms="14" memory-mib="5952" slots="1" starts="0-3" max-instances="4" suffixes="+me"/>
  <mig-profile name="2g.12gb" id="5" slices="2" sms="28" memory-mib="11968" slots="2" starts="0,2" max-instances="2" suffixes="+me"/>
  <mig-profile name="4g.24gb" id="0" slices="4" sms="56" memory-mib="23936" slots="4" starts="0" max-instances="1"/>
</device>
