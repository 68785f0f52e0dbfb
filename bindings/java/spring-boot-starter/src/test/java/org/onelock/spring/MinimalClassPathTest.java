package org.onelock.spring;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Import;
import static org.assertj.core.api.Assertions.assertThat;

/** A real Spring Boot start, with none of the starter's optional dependencies. */
class MinimalClassPathTest {
    private static final Pattern REQUIRED = Pattern.compile("(test-)?classes|(onelock|commons-logging"
            + "|micrometer-(commons|observation)|spring-(aop|beans|boot|boot-autoconfigure|context|core|expression"
            + "|jcl))-\\d.*\\.jar");

    static class Mailer {
        private int sent;

        @RunOnce("mail:#{#id}")
        @WithLock("mailer")
        public void send(long id) {
            Locks.current().check();
            sent++;
        }

        public int sent() {
            return sent;
        }
    }

    @EnableAutoConfiguration
    @Import(Mailer.class)
    static class Application {
        public static void main(String[] arguments) {
            try (ConfigurableApplicationContext context = SpringApplication.run(Application.class, arguments)) {
                Mailer mailer = context.getBean(Mailer.class);
                mailer.send(1);
                mailer.send(1);
                System.out.println("mails sent: " + mailer.sent());
            }
        }
    }

    @Test
    void theAnnotationsWorkWithTheLibraryInTheNamedDirectory(@TempDir Path directory) throws IOException {
        String classPath = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> REQUIRED.matcher(new File(entry).getName()).matches())
                .collect(Collectors.joining(File.pathSeparator));
        Process java = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-cp", classPath, Application.class.getName(), "--onelock.url=memory://",
                "--onelock.native.tmpdir=" + directory, "--spring.main.lazy-initialization=true")
                .redirectErrorStream(true).start();
        assertThat(java.inputReader().lines()).contains("mails sent: 1");
        assertThat(directory).isNotEmptyDirectory();
    }
}
