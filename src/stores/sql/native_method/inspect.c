/* Inspecting and breaking native locks. The server knows only the holder's connection. */
#include "stores/sql/native_method/native.h"

enum {
    IS_HELD,
    CONNECTION,
    IS_ONELOCKS,
    WAITERS
};

static onelock_status find_holder(sql_store *store, const char *name, sql_query *holder, nanos deadline,
                                  onelock_error *error)
{
    *holder = (sql_query){SQL_FIND_HOLDER, .values = {LOCK(name)}};
    onelock_status status = native_run(store, NULL, holder, deadline, error);
    /* A MySQL proxy may send the query to another server, and gives connections its own ids. */
    bool is_unreliable = store->behind_pooler && the_dialect.kind == DATABASE_MYSQL;
    return status == ONELOCK_OK && is_unreliable ? refuse_pooler(error) : status;
}

static onelock_status native_inspect(sql_store *store, const char *name, driver_sink *sink, nanos deadline,
                                     onelock_error *error)
{
    sql_query holder;
    onelock_status status = find_holder(store, name, &holder, deadline, error);
    if (status == ONELOCK_OK) {
        bool held = holder.numbers[IS_HELD] == 1;
        onelock_info info = {
            .key = name,
            .held = held,
            .foreign = held && holder.numbers[IS_ONELOCKS] != 1,
            .remaining_ms = held ? -1 : 0,
            .waiters = (size_t)later(holder.numbers[WAITERS], 0),
            .connection = later(holder.numbers[CONNECTION], 0),
        };
        sink->add(sink, &info);
    }
    return status;
}

static onelock_status native_break(sql_store *store, const char *name, bool force, bool *broken,
                                   uint64_t *token, nanos deadline, onelock_error *error)
{
    sql_query holder;
    *token = 0;
    onelock_status status = find_holder(store, name, &holder, deadline, error);
    if (status != ONELOCK_OK || holder.numbers[IS_HELD] != 1) {
        return status;
    }
    int64_t id = holder.numbers[CONNECTION];
    if (id <= 0) {
        return error_set(error, ONELOCK_DENIED, KEY_FORMAT " is held by a prepared transaction", name);
    }
    if (holder.numbers[IS_ONELOCKS] != 1 && !force) {
        return error_set(error, ONELOCK_DENIED,
                         KEY_FORMAT
                         " is held by connection %lld, which is not a onelock store's: force would end "
                         "it, with its transaction",
                         name, (long long)id);
    }
    status = native_run(store, NULL, &(sql_query){SQL_TERMINATE_HOLDER, .values = {LOCK(name), NUMBER(id)}},
                        deadline, error);
    *broken = status == ONELOCK_OK;
    /* The server takes a moment to end the connection. */
    while (status == ONELOCK_OK &&
           (status = find_holder(store, name, &holder, deadline, error)) == ONELOCK_OK &&
           holder.numbers[CONNECTION] == id) {
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    }
    return status;
}

const sql_inspector native_inspector = {native_inspect, native_break};
