package org.onelock;

import java.time.Instant;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a schedule has done.
 *
 * @param key its key
 * @param cron its expression
 * @param zone its time zone
 * @param next the next scheduled time; null if this host lacks the zone
 * @param lastSuccess when the last successful run ended; null if none has
 * @param missed the times since the newest run that are over a minute old
 * @param runs up to 20, the newest first
 */
public record History(String key, String cron, String zone, @Nullable Instant next, @Nullable Instant lastSuccess,
        Missed missed, List<Run> runs) {

    /**
     * Consecutive scheduled times that had no run.
     *
     * @param count how many
     * @param first null if there were none
     * @param last null if there were none
     */
    public record Missed(long count, @Nullable Instant first, @Nullable Instant last) {
    }
}
