package org.onelock;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Who holds a key, and who waits for it.
 *
 * @param key the key
 * @param held whether it is held
 * @param foreign whether something other than onelock holds it
 * @param holder one of its holders; null if it is free
 * @param token that holder's fencing token; 0 if unknown
 * @param remaining what is left of its lease; null if it has none
 * @param shared whether it is held as a read lock
 * @param permits 0 unless it is held with permits
 * @param holderCount above 1 only if shared or with permits
 * @param waiterCount every wait on this handle, and one for each other handle that waits
 * @param holders those that the store can name, the oldest first; empty in a listing
 * @param waiters likewise
 */
public record KeyStatus(String key, boolean held, boolean foreign, @Nullable Claim holder, long token,
        @Nullable Duration remaining, boolean shared, int permits, int holderCount, int waiterCount,
        List<Claim> holders, List<Claim> waiters) {

    /**
     * One holder or waiter.
     *
     * @param host "" if unknown
     * @param pid 0 if unknown, or if no process has the hold
     * @param label "" if none
     * @param since the grant, or the start of the wait; null if unknown
     */
    public record Claim(String host, long pid, String label, @Nullable Instant since) {
    }
}
