<workload version="1" objective="cost" inventory="nodes.json">
  <gpu device="a100-sxm-80gb" cost="3"/>
  <gpu device="l40s" cost="2"/>
  <gpu device="l4" cost="0.8"/>
  <job name="classify-ads" profile="models.csv" model="classify" rate="290"/>
  <job name="classify-chat" profile="models.csv" model="classify" rate="780"/>
  <job name="classify-docs" profile="models.csv" model="classify" rate="720"/>
  <job name="classify-mail" profile="models.csv" model="classify" rate="370"/>
  <job name="classify-maps" profile="models.csv" model="classify" rate="540"/>
  <job name="classify-news" profile="models.csv" model="classify" rate="510"/>
  <job name="classify-search" profile="models.csv" model="classify" rate="640"/>
  <job name="classify-shop" profile="models.csv" model="classify" rate="740"/>
  <job name="detect-ads" profile="models.csv" model="detect" rate="70"/>
  <job name="detect-chat" profile="models.csv" model="detect" rate="50"/>
  <job name="detect-docs" profile="models.csv" model="detect" rate="190"/>
  <job name="detect-mail" profile="models.csv" model="detect" rate="120"/>
  <job name="detect-maps" profile="models.csv" model="detect" rate="180"/>
  <job name="detect-news" profile="models.csv" model="detect" rate="50"/>
  <job name="detect-search" profile="models.csv" model="detect" rate="130"/>
  <job name="detect-shop" profile="models.csv" model="detect" rate="170"/>
  <job name="embed-ads" profile="models.csv" model="embed" rate="800"/>
  <job name="embed-chat" profile="models.csv" model="embed" rate="1900"/>
  <job name="embed-docs" profile="models.csv" model="embed" rate="1830"/>
  <job name="embed-mail" profile="models.csv" model="embed" rate="500"/>
  <job name="embed-maps" profile="models.csv" model="embed" rate="490"/>
  <job name="embed-news" profile="models.csv" model="embed" rate="1280"/>
  <job name="embed-search" profile="models.csv" model="embed" rate="1890"/>
  <job name="embed-shop" profile="models.csv" model="embed" rate="1030"/>
  <job name="rank-ads" profile="models.csv" model="rank" rate="260"/>
  <job name="rank-chat" profile="models.csv" model="rank" rate="370"/>
  <job name="rank-docs" profile="models.csv" model="rank" rate="160"/>
  <job name="rank-mail" profile="models.csv" model="rank" rate="260"/>
  <job name="rank-maps" profile="models.csv" model="rank" rate="370"/>
  <job name="rank-news" profile="models.csv" model="rank" rate="400"/>
  <job name="rank-search" profile="models.csv" model="rank" rate="270"/>
  <job name="rank-shop" profile="models.csv" model="rank" rate="270"/>
  <job name="speech-ads" profile="models.csv" model="speech" rate="26"/>
  <job name="speech-chat" profile="models.csv" model="speech" rate="38"/>
  <job name="speech-docs" profile="models.csv" model="speech" rate="30"/>
  <job name="speech-mail" profile="models.csv" model="speech" rate="16"/>
  <job name="speech-maps" profile="models.csv" model="speech" rate="58"/>
  <job name="speech-news" profile="models.csv" model="speech" rate="43"/>
  <job name="speech-search" profile="models.csv" model="speech" rate="48"/>
  <job name="speech-shop" profile="models.csv" model="speech" rate="24"/>
</workload>
