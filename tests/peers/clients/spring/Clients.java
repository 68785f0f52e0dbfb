import java.util.function.Function;
import org.onelock.Hold;
import org.onelock.Onelock;

/** onelock's Java package, and its peers in a Spring application. It takes the place of ../java/Clients.java. */
final class Clients {
    private Clients() {}

    static Function<String, CriticalSection> open(String name, String address) {
        return switch (name) {
            case "onelock-java" -> onelock(address);
            case "onelock-java-table" -> onelock(address + "method=table");
            case "onelock-spring" -> Annotations.withLock(address);
            case "lock4j-redisson" -> Annotations.lock4jOnRedisson(address);
            case "lock4j-template" -> Annotations.lock4jOnRedisTemplate(address);
            case "shedlock" -> JdbcClients.shedLock(address);
            case "jdbc-lock-registry" -> JdbcClients.lockRegistry(address);
            default -> throw new IllegalArgumentException("no such client: " + name);
        };
    }

    @SuppressWarnings("try")
    private static Function<String, CriticalSection> onelock(String url) {
        Onelock store = Onelock.open(url);
        return key -> work -> {
            try (Hold hold = store.lock(key).acquire()) {
                work.run();
            }
        };
    }
}
