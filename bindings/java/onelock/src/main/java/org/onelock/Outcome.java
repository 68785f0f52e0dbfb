package org.onelock;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * The result of a run-once call, and where it came from.
 *
 * @param value the result
 * @param ran whether this call ran the work; if not, the result is another call's, or the probe's
 * @param kept false if the result was too large or could not be encoded, so that duplicates cannot get it
 * @param age how long ago another call stored the result
 */
public record Outcome<T extends @Nullable Object>(T value, boolean ran, boolean kept, Duration age) {
}
