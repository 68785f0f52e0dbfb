package org.onelock.spring;

import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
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
    public static class Application implements Callable<Integer> {
        @Override
        public Integer call() {
            SpringApplication application = new SpringApplication(Application.class);
            application.setRegisterShutdownHook(false);
            try (ConfigurableApplicationContext context = application.run("--onelock.url=memory://",
                    "--spring.main.banner-mode=off", "--spring.main.lazy-initialization=true",
                    "--logging.level.root=warn")) {
                Mailer mailer = context.getBean(Mailer.class);
                mailer.send(1);
                mailer.send(1);
                return mailer.sent();
            }
        }
    }

    @Test
    void theAnnotationsWork() throws Exception {
        List<URL> urls = new ArrayList<>();
        for (String entry : System.getProperty("java.class.path").split(File.pathSeparator)) {
            if (REQUIRED.matcher(new File(entry).getName()).matches()) {
                urls.add(new File(entry).toURI().toURL());
            }
        }
        ClassLoader before = Thread.currentThread().getContextClassLoader();
        try (URLClassLoader loader = new URLClassLoader(urls.toArray(URL[]::new),
                ClassLoader.getPlatformClassLoader())) {
            Thread.currentThread().setContextClassLoader(loader);
            Object application = loader.loadClass(Application.class.getName()).getConstructor().newInstance();
            assertThat(((Callable<?>) application).call()).isEqualTo(1);
        } finally {
            Thread.currentThread().setContextClassLoader(before);
        }
    }
}
