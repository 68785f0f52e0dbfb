package org.onelock.spring;

import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.convert.DurationStyle;
import org.springframework.core.env.Environment;

/** Reads the text in an annotation. Empty text means that the setting is not given. */
record AnnotationText(Environment environment, Expressions expressions) {
    private static final Pattern BARE_NUMBER = Pattern.compile("[+-]?0*[1-9]\\d*");

    @Nullable String text(String text) {
        String resolved = environment.resolveRequiredPlaceholders(text);
        return resolved.isEmpty() ? null : resolved;
    }

    Template template(String text, Parameters parameters) {
        return new Template(environment.resolveRequiredPlaceholders(text), parameters, expressions);
    }

    @Nullable Duration time(String name, String text) {
        String resolved = text(text);
        if (resolved == null) {
            return null;
        }
        String problem = name + " is \"" + resolved + "\": give a time with its unit, such as 500ms, 30s or 2m";
        // Spring would read a bare number as milliseconds, where its author may mean seconds.
        if (BARE_NUMBER.matcher(resolved.strip()).matches()) {
            throw new IllegalArgumentException(problem);
        }
        try {
            return DurationStyle.detectAndParse(resolved.strip());
        } catch (IllegalArgumentException malformed) {
            throw new IllegalArgumentException(problem);
        }
    }

    Duration waitTime(String text, Duration otherwise) {
        return "forever".equals(text(text)) ? ChronoUnit.FOREVER.getDuration()
                : Objects.requireNonNullElse(time("waitFor", text), otherwise);
    }
}
