package com.example.shop;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

/** A process that runs the packaged jar. Its log is target/NAME.log. */
final class Instance implements AutoCloseable {
    private static final Duration TIMEOUT = Duration.ofSeconds(120);
    private static final Pattern STARTED = Pattern.compile("Tomcat started on port (\\d+) ");
    private static final HttpClient HTTP = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    final String name;
    private final Path log;
    private final Process process;
    private int port;

    /** The lease is short, so that a killed instance's locks and jobs return soon. */
    Instance(String name, Stores stores) throws IOException {
        this.name = name;
        log = Path.of("target", name + ".log");
        process = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-jar", "target/shop.jar",
                "--server.address=127.0.0.1", "--server.port=0", "--onelock.lease=5s", "--onelock.jobs.name=" + name,
                "--onelock.url=" + stores.locksUrl(), "--onelock.jobs.url=" + stores.jobsUrl())
                .redirectErrorStream(true).redirectOutput(log.toFile()).start();
    }

    void awaitStart() {
        await().atMost(TIMEOUT).until(() -> {
            String output = Files.readString(log);
            assertThat(process.isAlive()).as(output).isTrue();
            Matcher started = STARTED.matcher(output);
            port = started.find() ? Integer.parseInt(started.group(1)) : 0;
            return port != 0;
        });
    }

    HttpResponse<String> post(String path) throws IOException, InterruptedException {
        return HTTP.send(HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path)).timeout(TIMEOUT)
                .POST(HttpRequest.BodyPublishers.noBody()).build(), HttpResponse.BodyHandlers.ofString());
    }

    /** Sends SIGKILL. */
    void kill() {
        process.destroyForcibly().onExit().join();
    }

    @Override
    public void close() {
        kill();
    }
}
