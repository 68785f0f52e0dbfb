package org.onelock.internal.memory;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.CancelledException;
import org.onelock.Checkup;
import org.onelock.Event;
import org.onelock.Feature;
import org.onelock.History;
import org.onelock.Hold;
import org.onelock.KeyStatus;
import org.onelock.LeaderListener;
import org.onelock.OnelockException;
import org.onelock.internal.Arguments;
import org.onelock.internal.Engine;
import org.onelock.internal.LockSpec;
import org.onelock.internal.Loop;
import org.onelock.internal.OnceCall;
import org.onelock.internal.OnceSpec;
import org.onelock.internal.Pending;
import org.onelock.internal.Schedule;
import org.onelock.internal.ScheduleSpec;

/** memory:// in Java. As in C, each handle is a store of its own. */
public final class MemoryEngine implements Engine {
    private static final Set<String> OPTIONS = Set.of("ttl", "timeout", "prefix", "password", "password_file");
    private static final long WATCH_INTERVAL_MS = 250;

    private final Duration lease;
    private final Listeners listeners = new Listeners();
    private final LockTable locks;
    private final Results results = new Results();

    /** Nothing here has a lease, a timeout or a prefix, so the URL's options have no effect. */
    public MemoryEngine(String url, long leaseMs, long timeoutMs) {
        String[] addressAndQuery = url.split("\\?", 2);
        if (!addressAndQuery[0].matches("(?i)memory:///?")) {
            throw new IllegalArgumentException("memory:// takes no host or path");
        }
        for (String option : addressAndQuery.length > 1 ? addressAndQuery[1].split("&") : new String[0]) {
            String name = option.split("=", 2)[0];
            if (!option.isEmpty() && !OPTIONS.contains(name)) {
                throw new IllegalArgumentException("unknown option \"" + name + "\" in the URL");
            }
        }
        if (leaseMs != 0 && (leaseMs < 100 || leaseMs > Duration.ofDays(30).toMillis())) {
            throw new IllegalArgumentException("the lease (ttl) must be from 100 ms to 30 days");
        }
        if (timeoutMs != 0 && (timeoutMs < 10 || timeoutMs > Duration.ofHours(1).toMillis())) {
            throw new IllegalArgumentException("the timeout must be from 10 ms to 1 hour");
        }
        lease = Duration.ofMillis(leaseMs != 0 ? leaseMs : 30_000);
        locks = new LockTable(lease, listeners);
    }

    @Override
    public String name() {
        return "memory://";
    }

    @Override
    public Duration lease() {
        return lease;
    }

    @Override
    public Set<Feature> features() {
        return EnumSet.allOf(Feature.class);
    }

    @Override
    public Pending<Hold> startAcquire(LockSpec spec, byte[] owner) {
        return locks.startAcquire(spec, new String(owner, StandardCharsets.UTF_8));
    }

    @Override
    public void extendTicket(String ticket, long ms) {
        locks.changeTicket(ticket, ms);
    }

    @Override
    public void releaseTicket(String ticket) {
        locks.changeTicket(ticket, 0);
    }

    @Override
    public OnceCall beginOnce(OnceSpec spec) {
        locks.checkOpen();
        return new MemoryOnceCall(locks, results, listeners, spec);
    }

    @Override
    public boolean forget(String key) {
        locks.checkOpen();
        return results.remove(key);
    }

    @Override
    public Schedule newSchedule(ScheduleSpec spec) {
        return new MemorySchedule(locks, results, spec);
    }

    @Override
    public List<History> histories(@Nullable String key) {
        locks.checkOpen();
        return results.schedules().stream().map(RunLog::history)
                .filter(history -> key == null || history.key().equals(key))
                .sorted(Comparator.comparing(History::key, LockTable.KEY_ORDER)).toList();
    }

    @Override
    public Loop campaign(String key, String label, LeaderListener listener) {
        Waits waits = new Waits(locks);
        return new Loop(() -> {
            while (true) {
                serveTerm(key, label, listener, waits);
            }
        }, waits::cancel);
    }

    private void serveTerm(String key, String label, LeaderListener listener, Waits waits) {
        CompletableFuture<OnelockException> lost = new CompletableFuture<>();
        LockSpec spec = LockTable.specFor(key, Arguments.FOREVER, 0, label);
        spec.onLost = lost::complete;
        Hold hold = waits.acquire(spec);
        try {
            listener.elected(hold);
            waits.await(lost);
        } finally {
            try {
                listener.deposed(hold.isHeld() ? new CancelledException("the campaign has ended") : lost.join());
            } finally {
                hold.closeAsync();
            }
        }
    }

    @Override
    public Loop watchLeader(String key, Consumer<KeyStatus> onChange) {
        Waits waits = new Waits(locks);
        return new Loop(() -> {
            for (KeyStatus last = null; ; waits.sleep(WATCH_INTERVAL_MS)) {
                KeyStatus now = status(key);
                if (last == null || now.held() != last.held() || now.token() != last.token()) {
                    onChange.accept(now);
                }
                last = now;
            }
        }, waits::cancel);
    }

    @Override
    public KeyStatus status(String key) {
        return locks.status(key);
    }

    @Override
    public List<KeyStatus> list(String prefix) {
        return locks.list(prefix);
    }

    @Override
    public boolean breakLock(String key) {
        return locks.breakLock(key);
    }

    @Override
    public Checkup checkup() {
        locks.checkOpen();
        return new Checkup("", lease, "the threads that share this handle", Map.of(), List.of(), List.of(), false);
    }

    @Override
    public void addListener(Consumer<Event> listener) {
        listeners.all.add(listener);
    }

    @Override
    public void removeListener(Consumer<Event> listener) {
        listeners.all.remove(listener);
    }

    @Override
    public void close() {
        locks.close();
        results.clear();
    }
}
