package com.example.shop;

import org.redisson.Redisson;
import org.redisson.api.RLock;
import org.redisson.api.RedissonClient;
import org.redisson.config.Config;
import org.springframework.jdbc.core.JdbcTemplate;

/** An instance of the service before its move to onelock: {@link Loans#submit} with a Redisson client of its own. */
final class RedissonInstance implements AutoCloseable {
    private final RedissonClient redisson;
    private final JdbcTemplate database;
    private final String keyPrefix;

    RedissonInstance(Stores stores, String keyPrefix) {
        redisson = connect(stores);
        database = stores.database;
        this.keyPrefix = stores.prefix + keyPrefix;
    }

    static RedissonClient connect(Stores stores) {
        Config config = new Config();
        config.useSingleServer().setAddress(stores.redisUrl);
        return Redisson.create(config);
    }

    /** Returns the HTTP status. */
    int submit(long member) {
        RLock lock = redisson.getLock(keyPrefix + member);
        lock.lock();
        try {
            if (database.queryForObject("SELECT COUNT(*) FROM loan_application WHERE member_id = ? AND state = 'open'",
                    Integer.class, member) > 0) {
                return 409;
            }
            database.update("INSERT INTO loan_application (member_id, amount) VALUES (?, 100)", member);
            return 200;
        } finally {
            lock.unlock();
        }
    }

    @Override
    public void close() {
        if (!redisson.isShutdown()) {
            redisson.shutdown();
        }
    }
}
