package org.onelock.internal.jni;

import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.time.Duration;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.onelock.Checkup;
import org.onelock.Event;
import org.onelock.Feature;
import org.onelock.History;
import org.onelock.Hold;
import org.onelock.KeyStatus;
import org.onelock.LeaderListener;
import org.onelock.internal.Engine;
import org.onelock.internal.LockSpec;
import org.onelock.internal.Loop;
import org.onelock.internal.OnceCall;
import org.onelock.internal.OnceSpec;
import org.onelock.internal.Pending;
import org.onelock.internal.Schedule;
import org.onelock.internal.ScheduleSpec;
import org.onelock.internal.Threads;

/**
 * A store of the C library.
 *
 * <p>Closing only shuts the store down. Its memory is freed once this object is unreachable, so no call can meet a
 * freed store. Every native call on {@link #pointer} must therefore keep this object reachable: as the receiver of
 * an instance method, as an argument, through a field of such an object, or with Reference.reachabilityFence.
 */
public final class NativeEngine implements Engine {
    static final Cleaner CLEANER = Cleaner.create(Threads.daemons("onelock-cleaner"));

    /** Keeps open stores reachable. Otherwise the collector would release a lock that its holder relies on. */
    private static final Set<NativeEngine> OPEN = ConcurrentHashMap.newKeySet();

    private final long store;
    private final NativeEvents events;
    private final String name;
    private final Duration lease;
    private final Set<Feature> features = EnumSet.noneOf(Feature.class);

    public NativeEngine(@Nullable String url, long leaseMs, long timeoutMs) {
        NativeEvents source = new NativeEvents();
        long opened = open(ValueReader.encode(url), leaseMs, timeoutMs, source.pointer());
        store = opened;
        events = source;
        CLEANER.register(this, () -> {
            free(opened);
            Reference.reachabilityFence(source);
        });
        ValueReader in = new ValueReader(describe(store));
        name = in.text();
        lease = Duration.ofMillis(in.number());
        long bits = in.number();
        Stream.of(Feature.values()).filter(feature -> (bits >> feature.ordinal() & 1) != 0).forEach(features::add);
        OPEN.add(this);
    }

    /** The onelock_store. */
    long pointer() {
        return store;
    }

    @Override
    public String name() {
        return name;
    }

    @Override
    public Duration lease() {
        return lease;
    }

    @Override
    public Set<Feature> features() {
        return features;
    }

    @Override
    public Pending<Hold> startAcquire(LockSpec spec, byte[] owner) {
        return NativeHold.startAcquire(this, spec, owner);
    }

    @Override
    public Hold acquire(LockSpec spec, byte[] owner) {
        return Threads.onVirtualThread() ? startAcquire(spec, owner).await() : NativeHold.acquire(this, spec, owner);
    }

    void checkTickets() {
        checkTickets(store);
    }

    @Override
    public void extendTicket(String ticket, long ms) {
        Threads.runBlocking(() -> extendTicket(store, ValueReader.encode(ticket), ms));
    }

    @Override
    public void releaseTicket(String ticket) {
        MemoryOrder.beforeRelease();
        Threads.runBlocking(() -> releaseTicket(store, ValueReader.encode(ticket)));
    }

    @Override
    public OnceCall beginOnce(OnceSpec spec) {
        return new NativeOnceCall(this, spec);
    }

    @Override
    public boolean forget(String key) {
        return Threads.blocking(() -> forget(store, ValueReader.encode(key)));
    }

    @Override
    public Schedule newSchedule(ScheduleSpec spec) {
        return new NativeSchedule(this, spec);
    }

    @Override
    public List<History> histories(@Nullable String key) {
        return read(() -> histories(store, ValueReader.encode(key))).rest(Records::history);
    }

    @Override
    public Loop campaign(String key, String label, LeaderListener listener) {
        return new NativeCampaign(listener).loop(this, key, label);
    }

    @Override
    public Loop watchLeader(String key, Consumer<KeyStatus> onChange) {
        return new NativeLeaderWatch(onChange).loop(this, key);
    }

    @Override
    public KeyStatus status(String key) {
        return Records.keyStatus(read(() -> inspect(store, ValueReader.encode(key), false)));
    }

    @Override
    public List<KeyStatus> list(String prefix) {
        return read(() -> inspect(store, ValueReader.encode(prefix), true)).rest(Records::keyStatus);
    }

    @Override
    public boolean breakLock(String key) {
        return Threads.blocking(() -> breakLock(store, ValueReader.encode(key)));
    }

    @Override
    public Checkup checkup() {
        return Records.checkup(read(() -> examine(store)));
    }

    private static ValueReader read(Supplier<byte[]> request) {
        return new ValueReader(Threads.blocking(request));
    }

    @Override
    public void addListener(Consumer<Event> listener) {
        events.add(listener);
    }

    @Override
    public void removeListener(Consumer<Event> listener) {
        events.remove(listener);
    }

    @Override
    public void close() {
        MemoryOrder.beforeRelease();
        NativeDispatcher.stopAll(this);
        Threads.runBlocking(() -> shutdown(store));
        if (OPEN.remove(this)) {
            events.end();
        }
    }

    private static native long open(byte @Nullable [] url, long leaseMs, long timeoutMs, long events);

    private static native void free(long store);

    private native byte[] describe(long store);

    private native void shutdown(long store);

    private native void checkTickets(long store);

    private native void extendTicket(long store, byte @Nullable [] ticket, long ms);

    private native void releaseTicket(long store, byte @Nullable [] ticket);

    private native boolean forget(long store, byte @Nullable [] key);

    private native byte[] histories(long store, byte @Nullable [] key);

    private native byte[] inspect(long store, byte @Nullable [] key, boolean isPrefix);

    private native boolean breakLock(long store, byte @Nullable [] key);

    private native byte[] examine(long store);
}
