<?xml version="1.0" encoding="UTF-8"?>
<!-- Build with `make install-java`, which first builds the native code that the jar carries. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>org.onelock</groupId>
  <artifactId>onelock-parent</artifactId>
  <version>0.2.0</version>
  <packaging>pom</packaging>
  <description>Locks on business keys, on the store that you already run</description>
  <licenses>
    <license>
      <name>MIT</name>
    </license>
  </licenses>

  <modules>
    <module>test-servers</module>
    <module>onelock</module>
    <module>spring-boot-starter</module>
  </modules>

  <properties>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <maven.compiler.release>17</maven.compiler.release>
    <!-- CMake's build directory, and Maven's own in it. -->
    <onelock.build>${project.basedir}/../../../build</onelock.build>
    <onelock.target>${onelock.build}/java</onelock.target>
    <onelock.test.stores>memory,java-memory,file,redis</onelock.test.stores>
    <jspecify.version>1.0.1</jspecify.version>
    <junit.version>5.14.5</junit.version>
  </properties>

  <build>
    <directory>${onelock.target}/${project.artifactId}</directory>
    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-compiler-plugin</artifactId>
          <version>3.14.1</version>
          <configuration>
            <parameters>true</parameters>
            <failOnWarning>true</failOnWarning>
            <compilerArgs>
              <!-- "try" warns of a hold that its block does not name, which is the usual case. -->
              <arg>-Xlint:all,-try,-exports,-processing,-classfile,-path,-serial,-options</arg>
            </compilerArgs>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-surefire-plugin</artifactId>
          <version>3.5.4</version>
          <configuration>
            <useModulePath>false</useModulePath>
            <argLine>-Xcheck:jni -XX:TieredStopAtLevel=1 -XX:+UseSerialGC --enable-native-access=ALL-UNNAMED</argLine>
            <systemPropertyVariables>
              <onelock.build>${onelock.build}</onelock.build>
              <onelock.test.stores>${onelock.test.stores}</onelock.test.stores>
              <junit.jupiter.execution.timeout.default>120 s</junit.jupiter.execution.timeout.default>
            </systemPropertyVariables>
          </configuration>
        </plugin>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.3.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.4.2</version>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.1.4</version>
        </plugin>
        <plugin>
          <artifactId>maven-source-plugin</artifactId>
          <version>3.3.1</version>
          <configuration>
            <excludeResources>true</excludeResources>
          </configuration>
          <executions>
            <execution>
              <goals>
                <goal>jar-no-fork</goal>
              </goals>
            </execution>
          </executions>
        </plugin>
        <plugin>
          <artifactId>maven-javadoc-plugin</artifactId>
          <version>3.11.3</version>
          <configuration>
            <doclint>all,-missing</doclint>
            <quiet>true</quiet>
            <detectOfflineLinks>false</detectOfflineLinks>
          </configuration>
          <executions>
            <execution>
              <goals>
                <goal>jar</goal>
              </goals>
            </execution>
          </executions>
        </plugin>
      </plugins>
    </pluginManagement>
  </build>
</project>
