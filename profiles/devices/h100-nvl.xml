<device version="1" name="h100-nvl" product="NVIDIA H100 NVL" pci-ids="0x232110DE"
        capability="9.0" sms="132" boost-mhz="1785" min-mhz="345" step-mhz="15"
        memory-mib="95830" reserved-mib="594" process-mib="520"
        dram-gbs="4023" l2-kib="61440" idle-power-w="62" tdp-w="310"
        green-min-sms="8" green-step-sms="8" green-sms="120"
        origin="catalogue"
        method="Published figures, not measured here. From h100-sxm: step-mhz, process-mib, green-sms.">
  <!-- deviceQuery and nvidia-smi -q in thamada/nvidia-smi, nvsim/H100NVLx2_deviceQuery.py and
       gls/H100NVLx2_smi.py.
       MIG profiles: published output of nvidia-smi mig -lgip; of two that differ, the one with
       less memory. -->
  <limits threads-per-sm="2048" blocks-per-sm="32" registers-per-sm="65536"
          shared-bytes-per-sm="233472" threads-per-block="1024" shared-bytes-per-block="232448"/>
  <contention kind="default"/>
  <mig-profile name="1g.12gb" id="19" slices="1" sms="16" memory-mib="10875" slots="1" starts="0-6" max-instances="7"/>
  <mig-profile name="1g.24gb" id="15" slices="1" sms="26" memory-mib="22016" slots="2" starts="0,2,4,6" max-instances="4"/>
  <mig-profile name="2g.24gb" id="14" slices="2" sms="32" memory-mib="22016" slots="2" starts="0,2,4" max-instances="3"/>
  <mig-profile name="3g.47gb" id="9" slices="3" sms="60" memory-mib="47227" slots="4" starts="0,4" max-instances="2"/>
  <mig-profile name="4g.47gb" id="5" slices="4" sms="64" memory-mib="47227" slots="4" starts="0" max-instances="1"/>
  <mig-profile name="7g.94gb" id="0" slices="7" sms="132" memory-mib="94843" slots="8" starts="0" max-instances="1"/>
</device>
