package org.onelock.spring.metrics;

import java.util.Locale;

/** The spelling of tag values. */
final class TagValues {
    private TagValues() {
    }

    static String of(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }
}
