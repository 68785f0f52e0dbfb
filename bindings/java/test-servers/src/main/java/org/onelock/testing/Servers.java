package org.onelock.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** Real servers, which the C tests' `serve` program starts at their first use, and stops when this JVM ends. */
public final class Servers {
    private static final Map<String, String> URLS = new HashMap<>();
    /** A collected Process would close its pipe, and so stop its server. */
    private static final List<Process> RUNNING = new ArrayList<>();

    private Servers() {
    }

    /** The stores that -Donelock.test.stores names. */
    public static List<String> chosen() {
        return List.of(System.getProperty("onelock.test.stores").split(","));
    }

    /** The URL of a store of tests/servers/backend.c, such as "redis" or "postgres-table". It ends in ? or &amp;. */
    public static synchronized String url(String store) {
        return URLS.computeIfAbsent(store, Servers::start);
    }

    /** The same, with a prefix that no other test has. It ends in &amp;. */
    public static String privateUrl(String store) {
        return url(store) + "prefix=t" + UUID.randomUUID().toString().substring(0, 8) + ":&";
    }

    /** The JDBC URL of an SQL store's database, with its credentials. "mysql" uses MySQL's driver. */
    public static String jdbcUrl(String store) {
        URI uri = URI.create(url(store));
        String driver = store.startsWith("mariadb") ? "mariadb" : store.startsWith("mysql") ? "mysql" : "postgresql";
        String[] login = uri.getRawUserInfo().split(":", 2);
        return "jdbc:" + driver + "://" + uri.getHost() + ":" + uri.getPort() + uri.getRawPath() + "?user=" + login[0]
                + (login.length > 1 ? "&password=" + login[1] : "");
    }

    private static String start(String store) {
        Path serve = Path.of(System.getProperty("onelock.build"), "tests", "serve");
        try {
            Process process = new ProcessBuilder(serve.toString(), store, "sh", "-c", "echo \"$SERVED_STORE\"; cat")
                    .redirectError(ProcessBuilder.Redirect.INHERIT).start();
            RUNNING.add(process);
            String url = process.inputReader().readLine();
            if (url == null) {
                throw new IllegalStateException("the " + store + " server did not start");
            }
            return url;
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
