<!-- Names the jars that the tests add to Kafka Connect. Nothing is built from it. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>maxset</groupId>
  <artifactId>connect-plugins</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>io.debezium</groupId>
      <artifactId>debezium-connector-postgres</artifactId>
      <version>3.7.1.Final</version>
    </dependency>
    <!-- It brings its kafka-clients, for one class that 4.4 has moved. The broker's jars come first. -->
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>connect-file</artifactId>
      <version>4.3.1</version>
    </dependency>
    <!-- Apicurio 3's converter needs an API that the tests' registry lacks. -->
    <dependency>
      <groupId>io.apicurio</groupId>
      <artifactId>apicurio-registry-utils-converter</artifactId>
      <version>2.6.13.Final</version>
    </dependency>
  </dependencies>
</project>
