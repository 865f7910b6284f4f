<device version="1" name="rtx-pro-6000" product="NVIDIA RTX PRO 6000 Blackwell Server Edition" pci-ids="0x2BB510DE"
        capability="12.0" sms="188" boost-mhz="2430" min-mhz="180" step-mhz="7.5"
        memory-mib="97887" reserved-mib="635" process-mib="620"
        dram-gbs="1598" l2-kib="131072" idle-power-w="28" tdp-w="600"
        green-min-sms="8" green-step-sms="8"
        origin="catalogue"
        method="Published figures, not measured here. From b200, whose figure is the catalogue's largest: process-mib, which gpuplan probe measures.">
  <!-- Identity, memory, clocks and power: nvidia-smi -q -x in SpareCores/sc-inspector-data,
       data/aws/g7e.2xlarge/nvidia_smi/stdout.
       SMs, capability and cache: a published printout of PyTorch's device properties.
       Bandwidth: the memory clock on the 512-bit bus that users report. Limits:
       cuda_occupancy.h.
       MIG profiles: nvidia-smi mig -lgip in bigstack-oss/cubecos#312, and NVIDIA's vGPU guide
       for 4g.96gb. Other drivers list up to 2% more memory. The placements are those of a30,
       which also has four slices. -->
  <limits threads-per-sm="1536" blocks-per-sm="24" registers-per-sm="65536"
          shared-bytes-per-sm="102400" threads-per-block="1024" shared-bytes-per-block="101376"/>
  <contention kind="default"/>
  <mig-profile name="1g.24gb" id="14" slices="1" sms="46" memory-mib="23675" slots="1" starts="0-3" max-instances="4" suffixes="+me +gfx +me.all -me"/>
  <mig-profile name="2g.48gb" id="5" slices="2" sms="94" memory-mib="47616" slots="2" starts="0,2" max-instances="2" suffixes="+gfx +me.all -me"/>
  <mig-profile name="4g.96gb" id="0" slices="4" sms="188" memory-mib="95621" slots="4" starts="0" max-instances="1" suffixes="+gfx"/>
</device>
