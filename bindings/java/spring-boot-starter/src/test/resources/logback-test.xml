<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder>
      <pattern>%level %logger{0}: %message%n%exception{1}</pattern>
    </encoder>
  </appender>
  <!-- It repeats each failed start that a test expects. -->
  <logger name="org.springframework.context.annotation.AnnotationConfigApplicationContext" level="error"/>
  <root level="warn">
    <appender-ref ref="console"/>
  </root>
</configuration>
