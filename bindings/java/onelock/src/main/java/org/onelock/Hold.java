package org.onelock;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A lock that is held, and renewed until it is closed. Any thread may close it. */
public interface Hold extends Grant, AutoCloseable {
    /**
     * Releases the lock, also on a thread that is interrupted. What came before this happens before what follows the
     * key's next acquire. If the store does not answer, the release is retried in the background. Closing twice does
     * nothing.
     *
     * @throws LockLostException if the hold had ended early, so that the work may have overlapped another holder's
     */
    @Override
    void close();

    /** As {@link #close}, without blocking. It waits only for a {@link #renew} that another thread is making. */
    CompletableFuture<@Nullable Void> closeAsync();

    /**
     * Closes this object, but keeps its keys held for that long, with no renewal. The ticket lets any process extend
     * or release that hold. It needs a store with {@link Feature#TICKETS}; on any other, the hold stays open.
     */
    String detach(Duration duration);
}
