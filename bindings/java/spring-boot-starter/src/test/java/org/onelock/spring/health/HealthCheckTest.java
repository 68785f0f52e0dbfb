package org.onelock.spring.health;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.URI;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.onelock.Onelock;
import org.onelock.spring.ListedConfigurations;
import org.onelock.testing.Servers;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import static org.assertj.core.api.Assertions.assertThat;

/** It names no health class, because they differ between Boot 3 and 4. */
@ExtendWith(OutputCaptureExtension.class)
class HealthCheckTest {
    private static ApplicationContextRunner application(String url) {
        return new ApplicationContextRunner()
                .withConfiguration(ListedConfigurations.matching("Onelock|OnelockBoot.Health|Health[A-Za-z]*"))
                .withPropertyValues("onelock.url=" + url, "management.endpoints.web.exposure.include=health");
    }

    private static JsonNode health(ApplicationContext context) throws ReflectiveOperationException {
        Object endpoint = context.getBean("healthEndpoint");
        Object health = endpoint.getClass().getMethod("health").invoke(endpoint);
        return new ObjectMapper().valueToTree(health).at("/components/onelock");
    }

    @Test
    void isUpWhileTheStoreAnswers() {
        application(Servers.privateUrl("redis")).withPropertyValues("onelock.health.timeout=30s").run(context -> {
            JsonNode health = health(context);
            assertThat(health.at("/status").asText()).isEqualTo("UP");
            assertThat(health.at("/details/store").asText()).isEqualTo(context.getBean(Onelock.class).name());
            context.getBean(Onelock.class).close();
            assertThat(health(context).at("/status").asText()).isEqualTo("DOWN");
        });
    }

    @Test
    void aRefusedLoginIsDownAndShowsNoCredentials(CapturedOutput log) {
        URI server = URI.create(Servers.url("mariadb"));
        application("mysql://alice:secret123@" + server.getHost() + ":" + server.getPort() + server.getPath())
                .withPropertyValues("onelock.health.timeout=30s").run(context -> {
                    JsonNode health = health(context);
                    assertThat(health.at("/status").asText()).isEqualTo("DOWN");
                    assertThat(health.at("/details/error").asText()).isEqualTo("denied");
                    assertThat(health.toString()).doesNotContain("alice", "secret123");
                    assertThat(log).contains("The health check of").doesNotContain("secret123");
                });
    }

    @Test
    void aSilentStoreIsDownInTimeAndBlocksOneThread() throws Exception {
        try (ServerSocket silent = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"))) {
            application("redis://127.0.0.1:" + silent.getLocalPort() + "?timeout=60s")
                    .withPropertyValues("onelock.health.timeout=50ms").run(context -> {
                        long began = System.nanoTime();
                        for (int i = 0; i < 3; i++) {
                            assertThat(health(context).at("/details/error").asText()).isEqualTo("unavailable");
                        }
                        assertThat(Duration.ofNanos(System.nanoTime() - began)).isLessThan(Duration.ofSeconds(20));
                        assertThat(Thread.getAllStackTraces().keySet())
                                .filteredOn(thread -> thread.getName().equals("onelock-health")).hasSize(1);
                        silent.close();
                    });
        }
    }

    @Test
    void canBeTurnedOff() {
        application("memory://").withPropertyValues("management.health.onelock.enabled=false")
                .run(context -> assertThat(context).doesNotHaveBean("onelockHealthIndicator"));
    }

    @Test
    void refusesATimeoutOfZero() {
        application("memory://").withPropertyValues("onelock.health.timeout=0").run(context -> assertThat(context)
                .getFailure().hasRootCauseMessage("onelock.health.timeout must be more than 0, not PT0S"));
    }
}
