package org.onelock.internal.memory;

import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.onelock.KeyStatus;
import org.onelock.internal.LockSpec;

/** One key's holders and waiters. The table's monitor guards it. */
final class KeyState {
    /** One owner's hold on the key. With re-entry, several MemoryHolds share it. */
    static final class Holding {
        final KeyState key;
        final LockSpec spec;
        final long token;
        final Instant since = Instant.now();
        final List<MemoryHold> users = new ArrayList<>();
        /** Null once it can no longer be entered. */
        @Nullable String owner;
        /** System.nanoTime. It lasts until then, even with no users. */
        long keepUntil = System.nanoTime();
        @Nullable Future<?> expiry;
        @Nullable String loss;

        Holding(KeyState key, LockSpec spec, String owner, long token) {
            this.key = key;
            this.spec = spec;
            this.owner = owner;
            this.token = token;
        }
    }

    final String name;
    final Deque<Holding> holders = new ArrayDeque<>();
    final Deque<MemoryHold> waiters = new ArrayDeque<>();
    /** Lost, and not yet released. */
    final List<Holding> lost = new ArrayList<>();

    KeyState(String name) {
        this.name = name;
    }

    static boolean isExclusive(LockSpec spec) {
        return !spec.shared && spec.permits == 0;
    }

    static boolean sameMode(LockSpec a, LockSpec b) {
        return a.shared == b.shared && a.permits == b.permits;
    }

    boolean hasRoomFor(LockSpec spec) {
        return holders.isEmpty()
                || sameMode(holders.getFirst().spec, spec) && (spec.shared || holders.size() < spec.permits);
    }

    int permits() {
        return holders.isEmpty() ? 0 : holders.getFirst().spec.permits;
    }

    /** The owner's holding, also if it is lost. */
    @Nullable Holding heldBy(String owner) {
        return Stream.concat(lost.stream(), holders.stream())
                .filter(holding -> owner.equals(holding.owner)).findFirst().orElse(null);
    }

    boolean isUnused() {
        return holders.isEmpty() && waiters.isEmpty() && lost.isEmpty();
    }

    KeyStatus status(boolean withNames) {
        Holding first = holders.peekFirst();
        List<KeyStatus.Claim> holding = holders.stream()
                .map(each -> claim(each.spec, each.since, !each.users.isEmpty())).toList();
        List<KeyStatus.Claim> waiting = waiters.stream().map(each -> claim(each.spec, each.since, true)).toList();
        Duration remaining = first == null || !first.users.isEmpty() ? null
                : Duration.ofNanos(Math.max(first.keepUntil - System.nanoTime(), 0));
        return new KeyStatus(name, first != null, false, first == null ? null : holding.get(0),
                first == null ? 0 : first.token, remaining, first != null && first.spec.shared, permits(),
                holders.size(), waiters.size(), withNames ? holding : List.of(), withNames ? waiting : List.of());
    }

    /** The host is left out, because finding its name can take seconds on a laptop. */
    private static KeyStatus.Claim claim(LockSpec spec, Instant since, boolean hasProcess) {
        return new KeyStatus.Claim(
                "", hasProcess ? ProcessHandle.current().pid() : 0, Objects.toString(spec.label, ""), since);
    }
}
