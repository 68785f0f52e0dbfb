package org.onelock.spring;

import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.onelock.Feature;
import org.onelock.LockRequest;
import org.onelock.Onelock;

/** A lock's settings, from an annotation or a request. They are not changed once a call has them. */
final class LockOptions {
    static final Duration DEFAULT_WAIT = Duration.ofSeconds(30);

    String template = "lambda";
    Duration wait = DEFAULT_WAIT;
    @Nullable Duration maxHold;
    @Nullable Duration minHold;
    @Nullable String label;
    @Nullable Integer permits;
    boolean shared;
    boolean skipIfBusy;

    LockOptions copy() {
        LockOptions copy = new LockOptions();
        copy.template = template;
        copy.wait = wait;
        copy.maxHold = maxHold;
        copy.minHold = minHold;
        copy.label = label;
        copy.permits = permits;
        copy.shared = shared;
        copy.skipIfBusy = skipIfBusy;
        return copy;
    }

    /** Sets all but the wait, of which a part may have been used. */
    LockRequest apply(LockRequest plain) {
        LockRequest request = maxHold == null ? plain : plain.maxHold(maxHold);
        request = minHold == null ? request : request.minHold(minHold);
        request = label == null ? request : request.label(label);
        request = permits == null ? request : request.permits(permits);
        return shared ? request.shared() : request;
    }

    /** Whether a hold with these settings can be entered with the others. */
    boolean includes(LockOptions other) {
        return !shared && permits == null || shared == other.shared && Objects.equals(permits, other.permits);
    }

    /** Does no I/O. */
    void check(Onelock store) {
        apply(store.lock("any")).waitFor(wait);
        if ((shared || permits != null) && !store.supports(Feature.SHARES)) {
            throw new IllegalArgumentException("the store " + store.name() + " has no shared holds or permits");
        }
    }
}
