package org.onelock;

import java.sql.Connection;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.internal.Arguments;
import org.onelock.internal.Engine;
import org.onelock.internal.Engines;
import org.onelock.internal.LockSpec;
import org.onelock.internal.OnceSpec;
import org.onelock.internal.ScheduleSpec;
import org.onelock.internal.TransactionSpec;

/**
 * A handle on a store. Open one, and share it among all of the process's threads.
 *
 * <pre>{@code
 * try (Onelock store = Onelock.open("redis://localhost");
 *      Hold hold = store.lock("user:7", "team:42").waitFor(Duration.ofSeconds(2)).acquire()) {
 *     addMember(hold.token());
 * }
 * }</pre>
 *
 * <p>A lock is a lease. A process that is paused past its lease wakes up believing that it still holds the key. Call
 * {@link Grant#check} before a step that must not overlap, and pass {@link Grant#token} to whatever you write to.
 *
 * <p>Bad input is an {@link IllegalArgumentException}, and any other failure is an {@link OnelockException}. Every
 * method is thread-safe, and none pins a virtual thread while it waits.
 */
public final class Onelock implements AutoCloseable {
    private final Engine engine;
    private final KeyLock.ThreadHolds threadHolds = new KeyLock.ThreadHolds();

    private Onelock(Engine engine) {
        this.engine = engine;
    }

    /** Opens the host's store: that of {@code $ONELOCK_STORE}, or the one that the onelock command would use. */
    public static Onelock open() {
        return new Builder(null).open();
    }

    /** Opens a store. No server is contacted yet, so this succeeds even if the server is down. */
    public static Onelock open(String url) {
        return builder(Objects.requireNonNull(url, "the URL is null")).open();
    }

    /** Opens a store with settings other than its URL's. A null URL means the host's store. */
    public static Builder builder(@Nullable String url) {
        return new Builder(url);
    }

    /** Describes a lock on 1 to 1,024 keys, which are taken all or none. A key is 1 to 512 bytes of UTF-8. */
    public LockRequest lock(String... keys) {
        return lock(Arrays.asList(Objects.requireNonNull(keys, "the keys are null")));
    }

    /** As {@link #lock(String...)}. */
    public LockRequest lock(Collection<String> keys) {
        return new LockRequest(engine, threadHolds, new LockSpec(keys));
    }

    /**
     * Describes a transaction on your own connection to the store's database, whose locks end after its commit. It
     * needs keys, a {@link TransactionRequest#row}, or both.
     */
    public TransactionRequest transaction(Connection connection, String... keys) {
        return new TransactionRequest(engine, connection, new TransactionSpec(keys));
    }

    /** Describes work that runs once for the key, and whose duplicates get its result through the codec. */
    public <T extends @Nullable Object> OnceRequest<T> once(String key, Codec<T> codec) {
        return new OnceRequest<>(engine, new OnceSpec(key), Objects.requireNonNull(codec, "the codec is null"), null);
    }

    /** Describes work that runs once for the key, and has no result. */
    public OnceRequest<@Nullable Void> once(String key) {
        return once(key, Codec.none());
    }

    /** Removes the key's kept result or schedule history, so that the next call runs. False if it had none. */
    public boolean forget(String key) {
        return engine.forget(Arguments.key(key));
    }

    /** Describes a schedule, on which each time runs on one host. {@code cron} has crontab's five fields. */
    public ScheduleRequest schedule(String key, String cron) {
        return new ScheduleRequest(engine, new ScheduleSpec(key, cron));
    }

    /** The last 20 runs of the key's schedule, if it has one. */
    public Optional<History> history(String key) {
        return engine.histories(Arguments.key(key)).stream().findFirst();
    }

    /** The history of every schedule, in the order of their keys. */
    public List<History> histories() {
        return engine.histories(null);
    }

    /**
     * Waits for the key, leads until it is lost, and campaigns again, on a new thread. It continues through outages.
     * The label is shown to whoever asks who leads: this candidate's address, for example.
     */
    public BackgroundTask campaign(String key, String label, LeaderListener listener) {
        Objects.requireNonNull(listener, "the listener is null");
        return BackgroundTask.start(
                "onelock-campaign", engine.campaign(Arguments.key(key), Arguments.label(label), listener));
    }

    /** Reports the key's holder, and then each new one, on a new thread. It asks the store every 250 ms. */
    public BackgroundTask watchLeader(String key, Consumer<KeyStatus> onChange) {
        Objects.requireNonNull(onChange, "the listener is null");
        return BackgroundTask.start("onelock-leader-watch", engine.watchLeader(Arguments.key(key), onChange));
    }

    /** Adds, manages and runs the store's jobs. */
    public Jobs jobs() {
        return new Jobs(engine);
    }

    /** Who holds the key, and who waits for it. */
    public KeyStatus status(String key) {
        return engine.status(Arguments.key(key));
    }

    /** The held keys that start with the prefix, which may be empty, in order. */
    public List<KeyStatus> list(String prefix) {
        return engine.list(Arguments.text(prefix, "prefix", Arguments.KEY_MAX));
    }

    /** Ends the key's holds, possibly before their holders learn of it. False if it was free. */
    public boolean breakLock(String key) {
        return engine.breakLock(Arguments.key(key));
    }

    /**
     * Makes the hold of a ticket from {@link Hold#detach} end this long from now.
     *
     * @throws LockLostException if that hold has ended
     */
    public void extendTicket(String ticket, Duration duration) {
        engine.extendTicket(Arguments.text(ticket, "ticket"), Arguments.positiveMs(duration, "the duration"));
    }

    /**
     * Releases the hold of a ticket.
     *
     * @throws LockLostException if that hold had ended
     */
    public void releaseTicket(String ticket) {
        engine.releaseTicket(Arguments.text(ticket, "ticket"));
    }

    /** Checks the store's settings and the account's rights, and changes nothing. */
    public Checkup checkup() {
        return engine.checkup();
    }

    /**
     * Reports this handle's events, in order, on one thread of its own. While 65,536 events wait for slow listeners,
     * further ones are dropped.
     */
    public void addListener(Consumer<Event> listener) {
        engine.addListener(Objects.requireNonNull(listener, "the listener is null"));
    }

    /** Removes a listener. It may still get an event that is being delivered. */
    public void removeListener(Consumer<Event> listener) {
        engine.removeListener(listener);
    }

    /** The URL without credentials or options. */
    public String name() {
        return engine.name();
    }

    /** How long a hold lasts if it is not renewed. */
    public Duration lease() {
        return engine.lease();
    }

    /** Whether the store has a feature that only some stores have. */
    public boolean supports(Feature feature) {
        return engine.features().contains(feature);
    }

    /**
     * Cancels the handle's waits, and releases its holds, which count as lost. Later calls throw
     * {@link CancelledException}. Nothing else closes a handle: neither the garbage collector nor the JVM's exit.
     */
    @Override
    public void close() {
        engine.close();
    }

    @Override
    public String toString() {
        return "Onelock[" + name() + "]";
    }

    /** Settings that take the place of the URL's. */
    public static final class Builder {
        private final @Nullable String url;
        private long leaseMs;
        private long timeoutMs;

        private Builder(@Nullable String url) {
            this.url = url == null ? null : Arguments.text(url, "URL");
        }

        /** The lease: 100 ms to 30 days, and 30 s by default. */
        public Builder lease(Duration lease) {
            leaseMs = Arguments.positiveMs(lease, "the lease");
            return this;
        }

        /** For one request to the store: 10 ms to 1 hour, and 3 s by default. */
        public Builder timeout(Duration timeout) {
            timeoutMs = Arguments.positiveMs(timeout, "the timeout");
            return this;
        }

        /** Opens the store. */
        public Onelock open() {
            return new Onelock(Engines.open(url, leaseMs, timeoutMs));
        }
    }
}
