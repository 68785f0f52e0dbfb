package org.onelock;

import java.sql.Connection;

/**
 * What the work of a {@link TransactionRequest} is given.
 *
 * @param connection the request's connection, in the transaction. Do not commit it, roll it back or close it.
 * @param hasRow whether the lock row is locked. It is false if the request has none, or if the row is missing or
 *     disabled and the work runs under the keys alone.
 */
public record LockedTransaction(Connection connection, boolean hasRow) {
}
