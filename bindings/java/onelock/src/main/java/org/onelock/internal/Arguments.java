package org.onelock.internal;

import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.time.Duration;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.HexFormat;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Checks and converts arguments, so that bad input fails where it is given, and alike on both engines. */
public final class Arguments {
    public static final long FOREVER = -1;
    public static final int KEY_MAX = 512;
    public static final int LABEL_MAX = 128;
    private static final int JOB_TYPE_MAX = 128;
    private static final int KEYS_MAX = 1024;
    private static final int PERMITS_MAX = 10_000;
    private static final Duration LONGEST = Duration.ofDays(3650);

    private Arguments() {
    }

    /** String.getBytes would turn half of a surrogate pair into "?", and so make two keys the same. */
    public static byte[] utf8(@Nullable String text, String what) {
        if (text == null) {
            throw new IllegalArgumentException("the " + what + " is null");
        }
        for (int i = 0; i < text.length(); i++) {
            if (Character.isSurrogate(text.charAt(i)) && !Character.isSupplementaryCodePoint(text.codePointAt(i++))) {
                throw new IllegalArgumentException("the " + what + " is not valid Unicode: it has a lone surrogate");
            }
        }
        return text.getBytes(StandardCharsets.UTF_8);
    }

    private static byte[] cString(String text, String what, int maxBytes) {
        byte[] bytes = utf8(text, what);
        if (text.indexOf(0) >= 0) {
            throw new IllegalArgumentException("the " + what + " contains a NUL");
        }
        if (bytes.length > maxBytes) {
            throw new IllegalArgumentException(
                    "the " + what + " is too long: " + bytes.length + " bytes, and the limit is " + maxBytes);
        }
        return bytes;
    }

    public static String text(String text, String what, int maxBytes) {
        cString(text, what, maxBytes);
        return text;
    }

    public static String text(String text, String what) {
        return text(text, what, Integer.MAX_VALUE);
    }

    private static byte[] keyBytes(String key) {
        byte[] bytes = cString(key, "key", KEY_MAX);
        if (bytes.length == 0) {
            throw new IllegalArgumentException("the key is empty");
        }
        return bytes;
    }

    public static String key(String key) {
        keyBytes(key);
        return key;
    }

    /** The keys in UTF-8, each followed by a NUL. */
    public static byte[] joinKeys(String[] keys) {
        if (keys.length == 0 || keys.length > KEYS_MAX) {
            throw new IllegalArgumentException("one call takes 1 to " + KEYS_MAX + " keys, not " + keys.length);
        }
        ByteArrayOutputStream joined = new ByteArrayOutputStream();
        for (String key : keys) {
            joined.writeBytes(keyBytes(key));
            joined.write(0);
        }
        return joined.toByteArray();
    }

    public static String jobType(String type) {
        if (text(type, "job's type", JOB_TYPE_MAX).isEmpty()) {
            throw new IllegalArgumentException("the job's type is empty");
        }
        return type;
    }

    public static String label(String label) {
        return text(label, "label", LABEL_MAX);
    }

    /** Text that fits stays as it is, to match the command's --fingerprint and Python's. */
    public static String fingerprint(String text) {
        byte[] bytes = utf8(text, "fingerprint");
        if (bytes.length <= KEY_MAX && text.indexOf(0) < 0) {
            return text;
        }
        try {
            return HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(bytes));
        } catch (NoSuchAlgorithmException impossible) {
            throw new AssertionError(impossible);
        }
    }

    public static int permits(int permits) {
        if (permits < 1 || permits > PERMITS_MAX) {
            throw new IllegalArgumentException("permits must be from 1 to " + PERMITS_MAX + ", not " + permits);
        }
        return permits;
    }

    /** Its name in the tz database. */
    public static String zone(ZoneId zone) {
        if (Objects.requireNonNull(zone, "the zone is null").normalized().equals(ZoneOffset.UTC)) {
            return "UTC";
        }
        if (!ZoneId.getAvailableZoneIds().contains(zone.getId())) {
            throw new IllegalArgumentException(zone + " is an offset: give a zone, such as Europe/Berlin");
        }
        return zone.getId();
    }

    /** Rounded up, so that a very short time is not taken for none. */
    public static long ms(Duration duration, String name) {
        if (Objects.requireNonNull(duration, () -> name + " is null").isNegative()
                || duration.compareTo(LONGEST) > 0) {
            throw new IllegalArgumentException(name + " must be from 0 to 3650 days, not " + duration);
        }
        return duration.plusNanos(999_999).toMillis();
    }

    public static long positiveMs(Duration duration, String name) {
        long ms = ms(duration, name);
        if (ms == 0) {
            throw new IllegalArgumentException(name + " must be more than 0");
        }
        return ms;
    }

    public static long waitMs(Duration wait) {
        return waitMs(wait, "the wait");
    }

    public static long waitMs(Duration wait, String name) {
        boolean endless = Objects.requireNonNull(wait, () -> name + " is null").compareTo(LONGEST) > 0;
        return endless ? FOREVER : ms(wait, name);
    }
}
