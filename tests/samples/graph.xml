<graph version="1" name="pair">
  <task name="first" seconds="1.5"/>
  <task name="second" seconds="0.25"/>
  <edge from="first" to="second" bytes="4096"/>
</graph>
