/* Records under the native method. A holder reads and writes on the connection that has its lock. So it needs
 * no other connection, and its write ends before its lock does. */
#include "stores/sql/native_method/native.h"

static onelock_status run_as_holder(native_store *store, uint64_t serial, uint64_t token, sql_query *query,
                                    nanos deadline, onelock_error *error)
{
    uint64_t held_with;
    native_connection *connection = hold_refresh(store, serial, &held_with);
    onelock_status status = connection ? native_borrow_holder(connection, deadline, error) : ONELOCK_LOST;
    if (status != ONELOCK_OK) {
        return status;
    }
    bool lost = hold_refresh(store, serial, &held_with) != connection || held_with != token;
    if (!lost && (status = native_unlock_unwanted(connection, deadline, error)) == ONELOCK_OK) {
        status = tables_run(connection->sql, query, deadline, error);
    }
    lost = lost || (status != ONELOCK_OK && connection->sql->outcome == SQL_NOT_PRIMARY);
    native_return(connection);
    return lost ? ONELOCK_LOST : status;
}

/* The pool comes first, because a slow query on a main connection delays the renewal of its locks. */
static onelock_status run_anywhere(native_store *store, sql_query *query, nanos deadline,
                                   onelock_error *error)
{
    onelock_status status = store_run(&store->base, query, deadline, error);
    if (status == ONELOCK_OK || !query->unsent || clock_now() >= deadline) {
        return status;
    }
    pthread_mutex_lock(&store->mutex);
    bool has_open = native_has_open_main(store);
    pthread_mutex_unlock(&store->mutex);
    native_connection *connection =
        has_open ? native_borrow_main(store, NULL, deadline, &(onelock_error){0}) : NULL;
    if (connection) {
        status = tables_run(connection->sql, query, deadline, error);
        native_return(connection);
    }
    return status;
}

onelock_status native_run(sql_store *base, const char *held, sql_query *query, nanos deadline,
                          onelock_error *error)
{
    native_store *store = (native_store *)base;
    if (!held) {
        return run_anywhere(store, query, deadline, error);
    }
    pthread_mutex_lock(&store->mutex);
    const hold *found = hold_find_by_name(store, held);
    hold hold = found ? *found : (struct hold){0};
    pthread_mutex_unlock(&store->mutex);
    return found ? run_as_holder(store, hold.serial, hold.token, query, deadline, error) : ONELOCK_LOST;
}

onelock_status native_put_record(sql_store *base, const driver_request *holder, const driver_record *record,
                                 nanos deadline, onelock_error *error)
{
    sql_query put = {SQL_PUT_RECORD, .values = {BYTES(holder->name), BLOB(record->bytes, record->size),
                                                NUMBER(record->keep / MICROSECOND)}};
    sql_query forget = {SQL_FORGET_RECORD, .values = {BYTES(holder->name)}};
    return run_as_holder((native_store *)base, holder->serial, holder->token, record->bytes ? &put : &forget,
                         deadline, error);
}
