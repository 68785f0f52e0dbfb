import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.retry.ExponentialBackoffRetry;
import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;

/** Redisson and Curator, with their default settings. */
final class Clients {
    private record RedissonMutex(RLock inner) implements Mutex {
        @Override
        public boolean tryLock() {
            return inner.tryLock();
        }

        @Override
        public void lock() {
            inner.lock();
        }

        @Override
        public void unlock() {
            inner.unlock();
        }
    }

    private record CuratorMutex(InterProcessMutex inner) implements Mutex {
        @Override
        public boolean tryLock() throws Exception {
            return inner.acquire(0, TimeUnit.SECONDS);
        }

        @Override
        public void lock() throws Exception {
            inner.acquire();
        }

        @Override
        public void unlock() throws Exception {
            inner.release();
        }
    }

    private Clients() {}

    static Function<String, Mutex> open(String name, String address) throws InterruptedException {
        return switch (name) {
            case "redisson", "redisson-fair", "redisson-cluster", "redisson-cluster-fair" ->
                    redisson("redis://" + address, name.contains("cluster"), name.endsWith("fair"));
            case "curator" -> curator(address);
            default -> throw new IllegalArgumentException("no such client: " + name);
        };
    }

    private static Function<String, Mutex> redisson(String url, boolean clustered, boolean fair) {
        Config config = new Config();
        if (clustered) {
            config.useClusterServers().addNodeAddress(url);
        } else {
            config.useSingleServer().setAddress(url);
        }
        RedissonClient client = Redisson.create(config);
        return key -> new RedissonMutex(fair ? client.getFairLock(key) : client.getLock(key));
    }

    /** The key is the lock's whole path. */
    private static Function<String, Mutex> curator(String address) throws InterruptedException {
        CuratorFramework client = CuratorFrameworkFactory.newClient(address, new ExponentialBackoffRetry(1000, 3));
        client.start();
        client.blockUntilConnected();
        return key -> new CuratorMutex(new InterProcessMutex(client, key));
    }
}
