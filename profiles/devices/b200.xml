<device version="1" name="b200" product="NVIDIA B200" pci-ids="0x290110DE"
        capability="10.0" sms="148" boost-mhz="1965" min-mhz="120" step-mhz="7.5"
        memory-mib="183359" reserved-mib="728" process-mib="620"
        dram-gbs="7672" l2-kib="129024" idle-power-w="140" tdp-w="1000"
        green-min-sms="8" green-step-sms="8" origin="catalogue"
        method="Published figures, not measured here. Idle power, reserved memory and process overhead are typical values. The MIG table is unconfirmed: import the card's own.">
  <!-- Bandwidth: pytorch/ao#4002. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.23gb" id="19" slices="1" sms="18" memory-mib="20992" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.45gb" id="15" slices="1" sms="30" memory-mib="45312" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.45gb" id="14" slices="2" sms="36" memory-mib="45312" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.90gb" id="9" slices="3" sms="70" memory-mib="91136" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.90gb" id="5" slices="4" sms="72" memory-mib="91136" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.180gb" id="0" slices="7" sms="148" memory-mib="182528" slots="8" starts="0" max-instances="1"/>
</device>
