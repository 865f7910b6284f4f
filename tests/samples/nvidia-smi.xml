<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v12.dtd">
<nvidia_smi_log>
  <driver_version>550.1</driver_version>
  <gpu id="00000000:01:00.0">
    <product_name>Tesla T4</product_name>
    <pci><pci_device_id>1EB810DE</pci_device_id></pci>
    <fb_memory_usage><total>15360 MiB</total><reserved>400 MiB</reserved></fb_memory_usage>
    <gpu_power_readings><current_power_limit>70.00 W</current_power_limit></gpu_power_readings>
    <max_clocks><sm_clock>1590 MHz</sm_clock></max_clocks>
    <supported_clocks><supported_mem_clock>
      <supported_graphics_clock>1590 MHz</supported_graphics_clock>
      <supported_graphics_clock>1575 MHz</supported_graphics_clock>
    </supported_mem_clock></supported_clocks>
  </gpu>
</nvidia_smi_log>
