<device version="1" name="gb300" product="NVIDIA GB300" pci-ids="0x31C210DE"
        capability="10.3" sms="152" boost-mhz="2070" min-mhz="120" step-mhz="7.5"
        memory-mib="284208" reserved-mib="947" process-mib="620"
        dram-gbs="7928" l2-kib="132096" idle-power-w="180" tdp-w="1400"
        green-min-sms="8" green-step-sms="8"
        origin="catalogue"
        method="Published figures, not measured here. Its MIG sizes are estimates; import nvidia-smi mig -lgip for its own. From gb200: process-mib, dram-gbs.">
  <!-- Identity, memory, clocks and power: nvidia-smi -q -x in NVIDIA/k8s-test-infra,
       tests/e2e/go/assertions/nvidiasmi/testdata/hardware/qx-gb300.xml.
       SMs, capability and cache: users' published benchmark reports.
       MIG names: the GPU Operator's default config. The instances have the SMs of those of
       gb200, and the same fraction of the memory. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.35gb" id="19" slices="1" sms="18" memory-mib="33792" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.70gb" id="15" slices="1" sms="32" memory-mib="69888" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.70gb" id="14" slices="2" sms="38" memory-mib="69888" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.139gb" id="9" slices="3" sms="72" memory-mib="140544" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.139gb" id="5" slices="4" sms="76" memory-mib="140544" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.278gb" id="0" slices="7" sms="152" memory-mib="282624" slots="8" starts="0" max-instances="1"/>
</device>
