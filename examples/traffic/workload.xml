<!-- Two services over a day. The figures in speeds.csv and day.json are made up, not measured. -->
<workload version="1">
  <gpu device="a100-sxm-80gb" count="16"/>
  <job name="vision" profile="speeds.csv" model="vision" traffic="day.json" p99-ms="60"/>
  <job name="speech" profile="speeds.csv" model="speech" traffic="day.json" p99-ms="200"/>
</workload>
