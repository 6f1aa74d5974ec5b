<?xml version="1.0" encoding="UTF-8"?>
<!-- Only a list of jars to fetch. Spark brings its own Hadoop client. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>cotenant</groupId>
  <artifactId>spark-rig</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.spark</groupId>
      <artifactId>spark-yarn_2.12</artifactId>
      <version>3.5.9</version>
    </dependency>
  </dependencies>
</project>
