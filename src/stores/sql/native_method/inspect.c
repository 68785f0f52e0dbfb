/* Inspecting, listing and breaking native locks. The server knows the holder's connection, and the rest is
 * from the rows that descriptions.c writes. */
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

/* Takes a row of SQL_LIST_NATIVE_HOLDS. `info` then points into `holder`. */
static void describe_hold(const char *const *cells, holder *holder, onelock_info *info)
{
    if (holder_parse((cursor){cells[1], strlen(cells[1])}, holder)) {
        holder_describe(holder, info);
    }
    info->token = (uint64_t)later(cell_number(cells[3]), 0);
    info->since_ms = (int64_t)info->token / 1000;
}

typedef struct inspection {
    onelock_info info;
    holder holder;
} inspection;

static void describe_if_holder(const char *const *cells, void *data)
{
    inspection *inspection = data;
    if (cell_number(cells[2]) == inspection->info.connection) {
        describe_hold(cells, &inspection->holder, &inspection->info);
    }
}

static void add_waiter(const char *const *cells, void *sink)
{
    holder_add_claim(
        sink, false, (cursor){cells[0], strlen(cells[0])},
        (onelock_claim){.since_ms = cell_number(cells[2]) / 1000, .connection = cell_number(cells[1])});
}

/* If the rows cannot be read, the report still has what the server knows. */
static void add_descriptions(sql_store *store, inspection *inspection, driver_sink *sink, nanos deadline)
{
    sql_value name = BYTES(inspection->info.key);
    sql_query hold = {SQL_LIST_NATIVE_HOLDS, {name, name, NUMBER(1)}, describe_if_holder, .data = inspection};
    sql_query waits = {SQL_LIST_NATIVE_WAITS, {name}, add_waiter, .data = sink};
    onelock_error ignored;
    if (store_run(store, &hold, deadline, &ignored) == ONELOCK_OK) {
        store_run(store, &waits, deadline, &ignored);
    }
}

static onelock_status native_inspect(sql_store *store, const char *name, driver_sink *sink, nanos deadline,
                                     onelock_error *error)
{
    sql_query holder;
    onelock_status status = find_holder(store, name, &holder, deadline, error);
    if (status == ONELOCK_OK) {
        bool held = holder.numbers[IS_HELD] == 1;
        inspection inspection = {.info = {
                                     .key = name,
                                     .held = held,
                                     .foreign = held && holder.numbers[IS_ONELOCKS] != 1,
                                     .remaining_ms = held ? -1 : 0,
                                     .waiters = (size_t)later(holder.numbers[WAITERS], 0),
                                     .connection = later(holder.numbers[CONNECTION], 0),
                                 }};
        if (held) {
            add_descriptions(store, &inspection, sink, deadline);
        }
        sink->add(sink, &inspection.info);
    }
    return status;
}

static void add_listed(const char *const *cells, void *data)
{
    driver_sink *sink = data;
    onelock_info info = {.key = cells[0],
                         .held = true,
                         .remaining_ms = -1,
                         .waiters = (size_t)later(cell_number(cells[4]), 0),
                         .connection = cell_number(cells[2])};
    holder holder;
    describe_hold(cells, &holder, &info);
    sink->add(sink, &info);
}

static onelock_status native_list(sql_store *store, const char *prefix, driver_sink *sink,
                                  onelock_error *error)
{
    return store_scan(store, SQL_LIST_NATIVE_HOLDS, prefix, add_listed, sink, error);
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

const sql_inspector native_inspector = {native_inspect, native_list, native_break};
