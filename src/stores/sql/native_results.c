/* Results under the native method. A holder reads and writes on the connection that has its lock, so it needs
 * no other, and a write ends before the lock does. */
#include "stores/sql/native.h"
#include "stores/sql/tables.h"

static onelock_status ask_as_holder(native_store *store, uint64_t serial, uint64_t token, sql_query *query,
                                    nanos deadline, onelock_error *error)
{
    uint64_t held_with;
    lane *lane = lane_holding(store, serial, &held_with);
    onelock_status status = lane ? lane_enter(lane, deadline, error) : ONELOCK_LOST;
    if (status != ONELOCK_OK) {
        return status;
    }
    if (lane_holding(store, serial, &held_with) != lane || held_with != token) {
        status = ONELOCK_LOST;
    } else if ((status = lane_tidy(lane, deadline, error)) == ONELOCK_OK) {
        status = tables_ask(&lane->session, query, deadline, error);
    }
    status = status != ONELOCK_OK && lane->session.outcome == SQL_NOT_PRIMARY ? ONELOCK_LOST : status;
    lane_leave(lane);
    return status;
}

static bool has_open_carrier(native_store *store)
{
    bool found = false;
    pthread_mutex_lock(&store->mutex);
    for (const lane *each = store->lanes; each < store->lanes + CARRIERS; each++) {
        found |= each->fd >= 0;
    }
    pthread_mutex_unlock(&store->mutex);
    return found;
}

/* The pool comes first, because a slow query on a carrier delays the renewal of its locks. */
static onelock_status ask_anywhere(native_store *store, sql_query *query, nanos deadline,
                                   onelock_error *error)
{
    onelock_status status = pool_ask(&store->sql.pool, query, deadline, NULL, error);
    lane *carrier;
    if (status == ONELOCK_OK || !query->unsent || clock_now() >= deadline || !has_open_carrier(store) ||
        carrier_enter(store, NULL, deadline, &carrier, &(onelock_error){0}) != ONELOCK_OK) {
        return status;
    }
    status = tables_ask(&carrier->session, query, deadline, error);
    lane_leave(carrier);
    return status;
}

onelock_status native_ask(sql_store *sql, const char *held, sql_query *query, nanos deadline,
                          onelock_error *error)
{
    native_store *store = (native_store *)sql;
    if (!held) {
        return ask_anywhere(store, query, deadline, error);
    }
    pthread_mutex_lock(&store->mutex);
    const hold *found = hold_named(store, held);
    hold hold = found ? *found : (struct hold){0};
    pthread_mutex_unlock(&store->mutex);
    return found ? ask_as_holder(store, hold.serial, hold.token, query, deadline, error) : ONELOCK_LOST;
}

onelock_status native_put_record(void *handle, const driver_request *holder, const driver_record *record,
                                 nanos deadline, onelock_error *error)
{
    sql_query put = {SQL_PUT_RECORD, .values = {BYTES(holder->name), BLOB(record->bytes, record->size),
                                                NUMBER(record->keep / MICROSECOND)}};
    sql_query forget = {SQL_FORGET_RECORD, .values = {BYTES(holder->name)}};
    return ask_as_holder(handle, holder->serial, holder->token, record->bytes ? &put : &forget, deadline,
                         error);
}
