package org.onelock;

import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * What {@link Onelock#checkup} found.
 *
 * @param server its product and version; "" if there is none
 * @param lease how long the store really keeps a lock that is not renewed
 * @param excludes whom a lock keeps out
 * @param identity the settings that decide which lock a key means
 * @param warnings each says what would break a promise here, and the remedy
 * @param unchecked each says what could not be checked, and why
 * @param hasJobTable whether jobs have been used on this store
 */
public record Checkup(String server, Duration lease, String excludes, Map<String, String> identity,
        List<String> warnings, List<String> unchecked, boolean hasJobTable) {
}
