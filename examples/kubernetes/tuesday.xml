<workload version="1" objective="cost" inventory="nodes.json">
  <gpu device="a100-sxm-80gb" cost="3"/>
  <gpu device="l40s" cost="2"/>
  <gpu device="l4" cost="0.8"/>
  <job name="classify-ads" profile="models.csv" model="classify" rate="246"/>
  <job name="classify-chat" profile="models.csv" model="classify" rate="897"/>
  <job name="classify-docs" profile="models.csv" model="classify" rate="828"/>
  <job name="classify-mail" profile="models.csv" model="classify" rate="314"/>
  <job name="classify-maps" profile="models.csv" model="classify" rate="621"/>
  <job name="classify-news" profile="models.csv" model="classify" rate="586"/>
  <job name="classify-search" profile="models.csv" model="classify" rate="544"/>
  <job name="classify-shop" profile="models.csv" model="classify" rate="851"/>
  <job name="detect-ads" profile="models.csv" model="detect" rate="80"/>
  <job name="detect-chat" profile="models.csv" model="detect" rate="42"/>
  <job name="detect-docs" profile="models.csv" model="detect" rate="218"/>
  <job name="detect-mail" profile="models.csv" model="detect" rate="138"/>
  <job name="detect-maps" profile="models.csv" model="detect" rate="153"/>
  <job name="detect-news" profile="models.csv" model="detect" rate="57"/>
  <job name="detect-search" profile="models.csv" model="detect" rate="150"/>
  <job name="detect-shop" profile="models.csv" model="detect" rate="144"/>
  <job name="embed-ads" profile="models.csv" model="embed" rate="920"/>
  <job name="embed-chat" profile="models.csv" model="embed" rate="2185"/>
  <job name="embed-docs" profile="models.csv" model="embed" rate="1556"/>
  <job name="embed-mail" profile="models.csv" model="embed" rate="575"/>
  <job name="embed-maps" profile="models.csv" model="embed" rate="564"/>
  <job name="embed-news" profile="models.csv" model="embed" rate="1088"/>
  <job name="embed-search" profile="models.csv" model="embed" rate="2174"/>
  <job name="embed-shop" profile="models.csv" model="embed" rate="1184"/>
  <job name="rank-ads" profile="models.csv" model="rank" rate="221"/>
  <job name="rank-chat" profile="models.csv" model="rank" rate="425"/>
  <job name="rank-docs" profile="models.csv" model="rank" rate="184"/>
  <job name="rank-mail" profile="models.csv" model="rank" rate="221"/>
  <job name="rank-maps" profile="models.csv" model="rank" rate="425"/>
  <job name="rank-news" profile="models.csv" model="rank" rate="460"/>
  <job name="rank-search" profile="models.csv" model="rank" rate="230"/>
  <job name="rank-shop" profile="models.csv" model="rank" rate="310"/>
  <job name="speech-ads" profile="models.csv" model="speech" rate="30"/>
  <job name="speech-chat" profile="models.csv" model="speech" rate="32"/>
  <job name="speech-docs" profile="models.csv" model="speech" rate="34"/>
  <job name="speech-mail" profile="models.csv" model="speech" rate="18"/>
  <job name="speech-maps" profile="models.csv" model="speech" rate="49"/>
  <job name="speech-news" profile="models.csv" model="speech" rate="49"/>
  <job name="speech-search" profile="models.csv" model="speech" rate="55"/>
  <job name="speech-shop" profile="models.csv" model="speech" rate="20"/>
</workload>
