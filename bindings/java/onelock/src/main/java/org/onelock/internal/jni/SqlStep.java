package org.onelock.internal.jni;

import java.util.List;
import java.util.Objects;
import org.onelock.Status;

/** An onelock_sql_step. Each of its values is a Long, a byte[] or a String. */
record SqlStep(Action action, String text, List<Object> values, boolean wantsInsertId, long pauseMs, long limitMs,
        boolean hasRow, boolean mustDiscard, Status status, String message) {

    /** In the order of onelock_sql_action. */
    enum Action {
        DONE, RUN, COMMIT, ROLLBACK, WORK, PAUSE, ASK_STORE
    }

    /** In the order of onelock_sql_type. */
    private enum Type {
        NUMBER, BYTES, TEXT
    }

    static SqlStep read(ValueReader in) {
        return new SqlStep(Action.values()[in.integer()], in.text(), in.list(SqlStep::value), in.flag(), in.number(),
                in.number(), in.flag(), in.flag(), Status.values()[in.integer()], in.text());
    }

    private static Object value(ValueReader in) {
        return switch (Type.values()[in.integer()]) {
            case NUMBER -> in.number();
            case BYTES -> Objects.requireNonNull(in.bytes());
            case TEXT -> in.text();
        };
    }
}
