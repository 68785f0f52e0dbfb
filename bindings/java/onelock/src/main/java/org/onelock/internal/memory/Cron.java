package org.onelock.internal.memory;

import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.BitSet;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** A cron expression, with the rules of the C library's. A test compares the two. */
final class Cron {
    private enum Field {
        MINUTE(0, 59, ""),
        HOUR(0, 23, ""),
        DAY_OF_THE_MONTH(1, 31, ""),
        MONTH(1, 12, "january february march april may june july august september october november december"),
        DAY_OF_THE_WEEK(0, 7, "sunday monday tuesday wednesday thursday friday saturday");

        final int least;
        final int most;
        final String[] names;

        Field(int least, int most, String names) {
            this.least = least;
            this.most = most;
            this.names = names.split(" ");
        }
    }

    private static final Map<String, String> ALIASES = Map.of("@hourly", "0 * * * *", "@daily", "0 0 * * *",
            "@midnight", "0 0 * * *", "@weekly", "0 0 * * 0", "@monthly", "0 0 1 * *", "@yearly", "0 0 1 1 *",
            "@annually", "0 0 1 1 *");
    /** February 29 on a given weekday comes at least every 40 years. */
    private static final int SEARCH_DAYS = 41 * 366;
    private static final int SUNDAY = 7;

    final String expression;
    final ZoneId zone;
    private final Map<Field, BitSet> values = new HashMap<>();
    private final Set<Field> startWithStar = EnumSet.noneOf(Field.class);

    Cron(String text, ZoneId zone) {
        String spaced = text.strip().replaceAll("\\s+", " ");
        this.expression = ALIASES.getOrDefault(spaced.toLowerCase(Locale.ROOT), spaced);
        this.zone = zone;
        String[] fields = expression.toLowerCase(Locale.ROOT).replace('?', '*').split(" ");
        if (fields.length != Field.values().length) {
            throw new IllegalArgumentException("a schedule is five fields, such as \"30 2 * * *\", or @hourly, @daily,"
                    + " @weekly, @monthly or @yearly, not \"" + expression + "\""
                    + (fields.length == 6 ? "; there is no field for seconds or a user" : ""));
        }
        for (Field field : Field.values()) {
            readField(field, fields[field.ordinal()]);
        }
        if (Stream.iterate(LocalDate.EPOCH, day -> day.plusDays(1)).limit(SEARCH_DAYS).noneMatch(this::matches)) {
            throw new IllegalArgumentException("the schedule \"" + expression + "\" names a date that does not exist");
        }
    }

    private void readField(Field field, String text) {
        values.put(field, new BitSet());
        if (text.startsWith("*")) {
            startWithStar.add(field);
        }
        if (!Stream.of(text.split(",", -1)).allMatch(item -> readItem(field, item))) {
            throw new IllegalArgumentException("the schedule's " + field.name().toLowerCase(Locale.ROOT)
                    .replace('_', ' ') + " cannot be \"" + text + "\": write *, values from " + field.least + " to "
                    + field.most + ", rising ranges such as 1-5, or steps such as */2");
        }
    }

    /** A star, a value or a range, and perhaps a step. */
    private boolean readItem(Field field, String item) {
        String[] rangeAndStep = item.split("/", 2);
        String[] ends = rangeAndStep[0].split("-", 2);
        boolean hasStep = rangeAndStep.length > 1;
        int step = hasStep ? number(rangeAndStep[1]) : 1;
        boolean star = rangeAndStep[0].equals("*");
        int first = star ? field.least : value(field, ends[0]);
        int last = ends.length > 1 ? value(field, ends[1]) : star || hasStep ? field.most : first;
        last = field == Field.DAY_OF_THE_WEEK && last == 0 && first > 0 ? SUNDAY : last;
        if (step < 1 || step > field.most - field.least + 1 || first < field.least || last > field.most) {
            return false;
        }
        for (int value = first; value <= last; value += step) {
            values.get(field).set(field == Field.DAY_OF_THE_WEEK && value == 0 ? SUNDAY : value);
        }
        return first <= last;
    }

    private static int value(Field field, String text) {
        for (int i = 0; i < field.names.length && text.length() >= 3; i++) {
            if (field.names[i].startsWith(text)) {
                return field.least + i;
            }
        }
        return number(text);
    }

    private static int number(String text) {
        return text.matches("\\d{1,9}") ? Integer.parseInt(text) : -1;
    }

    private boolean matches(LocalDate date) {
        boolean day = values.get(Field.DAY_OF_THE_MONTH).get(date.getDayOfMonth());
        boolean weekday = values.get(Field.DAY_OF_THE_WEEK).get(date.getDayOfWeek().getValue());
        // As in cron: if both days are restricted, either one is enough.
        boolean needsBoth =
                startWithStar.contains(Field.DAY_OF_THE_MONTH) || startWithStar.contains(Field.DAY_OF_THE_WEEK);
        return values.get(Field.MONTH).get(date.getMonthValue()) && (needsBoth ? day && weekday : day || weekday);
    }

    private Stream<Instant> timesOn(LocalDate date) {
        return values.get(Field.HOUR).stream().boxed().flatMap(hour -> values.get(Field.MINUTE).stream().boxed()
                .flatMap(minute -> instantsOf(date.atTime(hour, minute))));
    }

    /** A fixed time in a skipped hour is due when that hour ends, and one in a repeated hour is due once. */
    private Stream<Instant> instantsOf(LocalDateTime local) {
        List<ZoneOffset> offsets = zone.getRules().getValidOffsets(local);
        if (startWithStar.contains(Field.MINUTE) || startWithStar.contains(Field.HOUR)) {
            return offsets.stream().map(local::toInstant);
        }
        return Stream.of(offsets.isEmpty() ? zone.getRules().getTransition(local).getInstant()
                : local.toInstant(offsets.get(0)));
    }

    /** The first scheduled time after the moment. */
    Instant next(Instant moment) {
        return nearest(moment, 1, time -> time.isAfter(moment), Comparator.naturalOrder());
    }

    /** The latest scheduled time at or before the moment. */
    Instant latest(Instant moment) {
        return nearest(moment, -1, time -> !time.isAfter(moment), Comparator.reverseOrder());
    }

    /** A clock change at midnight can put a time on the neighbouring day, so one more day is read at each end. */
    private Instant nearest(Instant moment, int direction, Predicate<Instant> wanted,
            Comparator<Instant> order) {
        return Stream.iterate(LocalDate.ofInstant(moment, zone).minusDays(direction), day -> day.plusDays(direction))
                .limit(2L * SEARCH_DAYS).filter(this::matches)
                .map(day -> timesOn(day).filter(wanted).min(order)).flatMap(Optional::stream)
                .limit(2).min(order).orElseThrow();
    }
}
