<device version="1" name="gb200" product="NVIDIA GB200" pci-ids="0x294110DE"
        capability="10.0" sms="152" boost-mhz="2062" min-mhz="120" step-mhz="7.5"
        memory-mib="189471" reserved-mib="742" process-mib="620"
        dram-gbs="7928" l2-kib="129024" idle-power-w="166" tdp-w="1200"
        green-min-sms="8" green-step-sms="8"
        origin="catalogue"
        method="Published figures, not measured here. From b200: process-mib, l2-kib.">
  <!-- Identity, memory, clocks and power: nvidia-smi -q -x in NVIDIA/k8s-test-infra,
       tests/e2e/go/assertions/nvidiasmi/testdata/hardware/qx-gb200.xml.
       SMs and MIG profiles: nvidia-smi mig -lgip in NVIDIA/mig-parted#227.
       Bandwidth: users' published benchmark reports. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.23gb" id="19" slices="1" sms="18" memory-mib="22528" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.47gb" id="15" slices="1" sms="32" memory-mib="46592" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.47gb" id="14" slices="2" sms="38" memory-mib="46592" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.93gb" id="9" slices="3" sms="72" memory-mib="93696" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.93gb" id="5" slices="4" sms="76" memory-mib="93696" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.186gb" id="0" slices="7" sms="152" memory-mib="188416" slots="8" starts="0" max-instances="1"/>
</device>
