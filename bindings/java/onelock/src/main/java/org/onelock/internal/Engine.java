package org.onelock.internal;

import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.onelock.Checkup;
import org.onelock.Event;
import org.onelock.Feature;
import org.onelock.History;
import org.onelock.Hold;
import org.onelock.KeyStatus;
import org.onelock.LeaderListener;

/**
 * A store: the C library's, or memory:// in Java. The public classes have checked the arguments. A method may block,
 * but must not pin a virtual thread while it does.
 */
public interface Engine {
    String name();

    Duration lease();

    Set<Feature> features();

    /** The owner is one from {@link Owners}. */
    Pending<Hold> startAcquire(LockSpec spec, byte[] owner);

    default Hold acquire(LockSpec spec, byte[] owner) {
        return startAcquire(spec, owner).await();
    }

    void extendTicket(String ticket, long ms);

    void releaseTicket(String ticket);

    OnceCall beginOnce(OnceSpec spec);

    boolean forget(String key);

    /** Checks the expression and the zone. */
    Schedule newSchedule(ScheduleSpec spec);

    /** With a null key, every schedule's. */
    List<History> histories(@Nullable String key);

    Loop campaign(String key, String label, LeaderListener listener);

    Loop watchLeader(String key, Consumer<KeyStatus> onChange);

    KeyStatus status(String key);

    List<KeyStatus> list(String prefix);

    boolean breakLock(String key);

    Checkup checkup();

    void addListener(Consumer<Event> listener);

    void removeListener(Consumer<Event> listener);

    void close();
}
