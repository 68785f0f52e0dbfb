<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>org.onelock</groupId>
    <artifactId>onelock-parent</artifactId>
    <version>0.2.0</version>
  </parent>
  <artifactId>onelock-test-servers</artifactId>
  <description>Starts real servers for the other modules' tests</description>

  <properties>
    <maven.install.skip>true</maven.install.skip>
  </properties>
</project>
