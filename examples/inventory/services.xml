<workload version="1" objective="cost" inventory="nodes.json">
  <gpu device="a100-sxm-80gb" cost="3"/>
  <gpu device="l4" cost="0.8"/>
  <job name="classify" profile="../schedulers/by-slices.csv" model="classify" rate="2700"/>
  <job name="detect" profile="../schedulers/by-slices.csv" model="detect" rate="1000"/>
  <job name="embed" profile="../schedulers/by-slices.csv" model="embed" rate="5500"/>
  <job name="rank" profile="../schedulers/by-slices.csv" model="rank" rate="3700"/>
  <job name="speech" profile="../schedulers/by-slices.csv" model="speech" rate="120"/>
  <job name="translate" profile="../schedulers/by-slices.csv" model="translate" rate="440"/>
</workload>
