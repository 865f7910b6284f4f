<device version="1" name="a40" product="NVIDIA A40" pci-ids="0x223510DE"
        capability="8.6" sms="84" boost-mhz="1740" min-mhz="210" step-mhz="15"
        memory-mib="46068" reserved-mib="665" process-mib="260"
        dram-gbs="696" l2-kib="6144" idle-power-w="24" tdp-w="300"
        green-min-sms="4" green-step-sms="2"
        origin="catalogue"
        method="Published figures, not measured here. From a10: min-mhz, step-mhz, process-mib.">
  <!-- deviceQuery and nvidia-smi -q in thamada/nvidia-smi, nvsim/A40x10_*.py, with ECC on. -->
  <limits threads-per-sm="1536" blocks-per-sm="16" registers-per-sm="65536"
          shared-bytes-per-sm="102400" threads-per-block="1024" shared-bytes-per-block="101376"/>
  <contention kind="default"/>
</device>
