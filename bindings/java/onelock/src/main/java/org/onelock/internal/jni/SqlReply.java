package org.onelock.internal.jni;

import java.io.ByteArrayOutputStream;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;

/** An onelock_sql_reply. */
final class SqlReply {
    /** Row by row, each followed by a NUL. SQL's NULL is empty, which the library reads alike. */
    final ByteArrayOutputStream cells = new ByteArrayOutputStream();
    int columns;
    long insertId;
    @Nullable SQLException failure;
    boolean connectionLost;
    boolean timedOut;
    /** After the work. */
    boolean commits;
}
