package org.onelock.spring;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.net.URI;
import java.time.Duration;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.extension.ExtendWith;
import org.onelock.Onelock;
import org.onelock.testing.Servers;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.support.TransactionTemplate;
import static org.assertj.core.api.Assertions.assertThat;

/** An application with its data in MariaDB and its locks in Redis. */
@ExtendWith(OutputCaptureExtension.class)
abstract class TransactionTestBase {
    @Configuration(proxyBeanMethods = false)
    @EnableTransactionManagement
    @Import(Database.class)
    static class WithTransactions {
    }

    static class Service {
        @Transactional
        @WithLock("#{#key}")
        public <T> T locked(String key, Supplier<T> body) {
            return body.get();
        }

        @Transactional(propagation = Propagation.REQUIRES_NEW)
        @WithLock("#{#key}")
        public <T> T lockedNew(String key, Supplier<T> body) {
            return body.get();
        }

        @WithLock("#{#key}")
        public <T> T lockedOnly(String key, Supplier<T> body) {
            return body.get();
        }

        @Transactional
        @RunOnce("#{#key}")
        public int once(String key, Supplier<Integer> body) {
            return body.get();
        }

        @RunOnce("#{#key}")
        public int onceOnly(String key, Supplier<Integer> body) {
            return body.get();
        }

        @Transactional
        @RunOnce("#{#key}")
        public int onceChecked(String key, Runnable body) throws IOException {
            body.run();
            throw new IOException();
        }

        @Transactional(propagation = Propagation.REQUIRES_NEW)
        @RunOnce("#{#key}")
        public int onceNew(String key, Supplier<Integer> body) {
            return body.get();
        }

        @Transactional(propagation = Propagation.NESTED)
        @RunOnce("#{#key}")
        public int onceNested(String key, Supplier<Integer> body) {
            return body.get();
        }

        @Transactional
        @RunOnce(value = "#{#key}", atMostOnce = true)
        public int atMostOnce(String key, Supplier<Integer> body) {
            return body.get();
        }
    }

    final String key = UUID.randomUUID().toString();
    App app;
    Service service;
    Database.Rows rows;

    private String url;

    @BeforeEach
    void startWithDefaults() {
        url = Servers.privateUrl("redis");
        start(WithTransactions.class);
    }

    void start(Class<?> configuration, String... properties) {
        if (app != null) {
            app.close();
        }
        app = new App(configuration, Service.class, Reports.class).with("onelock.url=" + url).with(properties).start();
        service = app.get(Service.class);
        rows = app.get(Database.Rows.class);
    }

    @AfterEach
    void stop() {
        app.close();
    }

    TransactionTemplate transaction() {
        return new TransactionTemplate(app.get(PlatformTransactionManager.class));
    }

    TransactionTemplate transaction(Propagation propagation) {
        TransactionTemplate template = transaction();
        template.setPropagationBehavior(propagation.value());
        return template;
    }

    int addRow() {
        return rows.add(key);
    }

    /** Another handle does it, so that the holder learns of it only if it asks the store. */
    boolean breakLock() {
        try (Onelock other = Onelock.open(url)) {
            return other.breakLock(key);
        }
    }

    /** Makes Redis hold back all other commands for that long. */
    void pauseRedis(Duration time) {
        URI server = URI.create(url);
        try (Socket socket = new Socket(server.getHost(), server.getPort())) {
            String login = server.getUserInfo() == null ? "PING" : "AUTH " + server.getUserInfo().replace(':', ' ');
            socket.getOutputStream().write((login + "\r\nCLIENT PAUSE " + time.toMillis() + "\r\n").getBytes());
            BufferedReader replies = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            assertThat(List.of(replies.readLine(), replies.readLine())).allMatch(reply -> reply.startsWith("+"));
        } catch (IOException failure) {
            throw new AssertionError(failure);
        }
    }

    int addRowAndLoseLock() {
        assertThat(breakLock()).isTrue();
        return addRow();
    }

    int addRowAndSetRollbackOnly() {
        TransactionAspectSupport.currentTransactionStatus().setRollbackOnly();
        return addRow();
    }
}
