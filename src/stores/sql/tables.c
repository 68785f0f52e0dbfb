#include "stores/sql/tables.h"

#include "base/error.h"
#include "stores/sql/store.h"

#include <stdio.h>

const sql_table sql_tables[TABLE_COUNT] = {{"onelock_leases_v1", SQL_CREATE_LEASES},
                                           {"onelock_results_v1", SQL_CREATE_RESULTS},
                                           {"onelock_rows_v1", SQL_CREATE_ROWS},
                                           {"onelock_job_types_v1", SQL_CREATE_JOBS},
                                           {"onelock_jobs_v1", SQL_CREATE_JOBS}};

/* A bit for each of sql_tables that the statement uses. */
static unsigned tables_of(sql_statement statement, sql_statement *creation)
{
    unsigned tables = 0;
    for (size_t i = 0; i < TABLE_COUNT && sql_tables[i].creation <= statement; i++) {
        tables = (tables && sql_tables[i].creation == *creation ? tables : 0) | 1U << i;
        *creation = sql_tables[i].creation;
    }
    return tables;
}

/* ---- Locating ---- */

typedef struct search {
    table_location *locations;
    bool has_schema;               /* the URL has, which leaves no doubt */
    bool has_default[TABLE_COUNT]; /* a table of that name that is shared by default has been seen */
} search;

static void keep_first(char *place, const char *schema)
{
    if (!*place) {
        snprintf(place, SCHEMA_LENGTH_MAX + 1, "%s", schema);
    }
}

static void note_table(const char *const *cells, void *data)
{
    search *search = data;
    bool is_ours = *cells[2] == 't';
    bool is_default = *cells[3] == 't' && !search->has_schema;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        table_location *location = &search->locations[i];
        if (strcmp(cells[0], sql_tables[i].name) != 0) {
            continue;
        }
        keep_first(is_ours ? location->ours : location->other, cells[1]);
        if (is_default && !is_ours && !search->has_default[i]) {
            keep_first(location->preferred, cells[1]);
        }
        search->has_default[i] |= is_default;
    }
}

onelock_status tables_locate(session *session, table_location locations[TABLE_COUNT], nanos deadline,
                             onelock_error *error)
{
    memset(locations, 0, TABLE_COUNT * sizeof *locations);
    if (!sql_statements[SQL_FIND_TABLES]) {
        return ONELOCK_OK;
    }
    const sql_scope *scope = &session->store->settings->scope;
    search search = {locations, .has_schema = *scope->schema};
    sql_query find = {SQL_FIND_TABLES, {NUMBER(scope->has_environments_path)}, note_table, .data = &search};
    return session_ask(session, &find, deadline, error);
}

onelock_status table_check_location(const table_location locations[TABLE_COUNT], size_t index,
                                    onelock_error *error)
{
    /* A client that has no table yet must not start a second set, even with one that the first set lacks. */
    bool has_any = false;
    size_t at = index;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        has_any |= *locations[i].ours != '\0';
        at = *locations[at].preferred ? at : i;
    }
    at = has_any ? index : at;
    const char *schema = locations[at].preferred;
    if (!*schema) {
        return ONELOCK_OK;
    }
    return error_set(
        error, ONELOCK_INVALID,
        "%s is in the schema \"%s\", but this connection's search_path leads elsewhere, so its locks, "
        "results and jobs would be separate: add schema=%s to the URL and grant the role its use, "
        "or name another schema to keep them separate",
        sql_tables[at].name, schema, schema);
}

/* Sets *exist if all of those tables do, where the database can tell. */
static onelock_status check_tables(session *session, unsigned tables, bool *exist, nanos deadline,
                                   onelock_error *error)
{
    table_location locations[TABLE_COUNT];
    onelock_status status = tables_locate(session, locations, deadline, error);
    unsigned checked = 0;
    for (size_t i = 0; i < TABLE_COUNT && status == ONELOCK_OK; i++) {
        checked |= *locations[i].ours && !*locations[i].preferred ? 1U << i : 0;
        status = tables & 1U << i ? table_check_location(locations, i, error) : ONELOCK_OK;
    }
    /* Once is enough, because no table can appear that is older than one that exists. */
    session->store->checked_tables |= checked;
    *exist = (checked & tables) == tables;
    return status;
}

typedef struct listing {
    unsigned visible;
    bool has_others;
} listing;

static void list_table(const char *const *cells, void *data)
{
    listing *listing = data;
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        listing->visible |= strcmp(cells[0], sql_tables[i].name) == 0 ? 1U << i : 0;
    }
    listing->has_others |= *cells[1] != 't';
}

/* Most databases have no table outside the search_path, and that is quicker to find out. */
static onelock_status check_first_use(session *session, unsigned tables, nanos deadline, onelock_error *error)
{
    listing listing = {0};
    sql_query list = {SQL_LIST_TABLES, .read_row = list_table, .data = &listing};
    onelock_status status = session_ask(session, &list, deadline, error);
    if (status == ONELOCK_OK && listing.has_others) {
        return check_tables(session, tables, &(bool){false}, deadline, error);
    }
    session->store->checked_tables |= status == ONELOCK_OK ? listing.visible : 0;
    return status;
}

/* ---- Creating ---- */

static onelock_status run_if_defined(session *session, sql_statement statement, nanos deadline,
                                     onelock_error *error)
{
    return link_statement(session->link, statement)
               ? session_ask(session, &(sql_query){.statement = statement}, deadline, error)
               : ONELOCK_OK;
}

static onelock_status create_missing(session *session, unsigned tables, sql_statement creation,
                                     nanos deadline, onelock_error *error)
{
    bool exist;
    onelock_status status = check_tables(session, tables, &exist, deadline, error);
    if (status != ONELOCK_OK || exist ||
        (status = run_if_defined(session, SQL_CREATE_SCHEMA, deadline, error)) != ONELOCK_OK ||
        (status = run_if_defined(session, creation, deadline, error)) != ONELOCK_OK) {
        return status;
    }
    return session->store->settings->scope.has_environments_path
               ? run_if_defined(session, SQL_MARK_TABLES, deadline, error)
               : ONELOCK_OK;
}

static onelock_status begin_creation(session *session, nanos deadline, onelock_error *error)
{
    sql_query begin = {SQL_BEGIN_CREATION, .values = {NUMBER(session->store->lease / MILLISECOND)}};
    onelock_status status = session_ask(session, &begin, deadline, error);
    session->in_transaction = status == ONELOCK_OK;
    return status;
}

/* Unless it has ended, or a query has failed and so has done that. */
static void roll_back_creation(session *session, nanos deadline)
{
    if (session->in_transaction) {
        session->in_transaction = false;
        session->needs_rollback = true;
        session_catch_up(session, deadline, &(onelock_error){0});
    }
}

onelock_status tables_try_creation(session *session, nanos deadline, onelock_error *error)
{
    onelock_status status = begin_creation(session, deadline, error);
    if (status == ONELOCK_OK &&
        (status = run_if_defined(session, SQL_CREATE_SCHEMA, deadline, error)) == ONELOCK_OK) {
        status = run_if_defined(session, SQL_CHECK_CREATE_RIGHT, deadline, error);
    }
    roll_back_creation(session, deadline);
    return status;
}

static onelock_status create(session *session, unsigned tables, sql_statement creation, nanos deadline,
                             onelock_error *error)
{
    onelock_status status = begin_creation(session, deadline, error);
    if (status == ONELOCK_OK &&
        (status = create_missing(session, tables, creation, deadline, error)) == ONELOCK_OK) {
        status = run_if_defined(session, SQL_END_CREATION, deadline, error);
        session->in_transaction = false;
    }
    roll_back_creation(session, deadline);
    if (status == ONELOCK_DENIED) {
        onelock_error cause = *error;
        error_format(
            error, ONELOCK_DENIED, 0,
            "onelock's table is missing, and this account cannot create it: have an administrator run "
            "what `onelock schema` prints (%s)",
            cause.message);
    }
    return status;
}

/* ---- Asking ---- */

onelock_status tables_try(session *session, sql_query *query, query_tries *tries, nanos deadline,
                          onelock_error *error)
{
    sql_statement creation = SQL_CREATE_LEASES;
    unsigned tables = tables_of(query->statement, &creation);
    bool needs_check = sql_statements[SQL_FIND_TABLES] && !*session->store->settings->scope.schema &&
                       (tables & ~session->store->checked_tables);
    tries->repeat = false;
    onelock_status status = needs_check ? check_first_use(session, tables, deadline, error) : ONELOCK_OK;
    if (status != ONELOCK_OK || (status = session_ask(session, query, deadline, error)) == ONELOCK_OK) {
        return status;
    }
    sql_outcome outcome = session->outcome;
    /* These three are answers: nothing was done. */
    tries->maybe_applied |= status == ONELOCK_UNAVAILABLE && outcome != SQL_NO_TABLE &&
                            outcome != SQL_CONFLICT && outcome != SQL_NOT_PRIMARY;
    if (outcome == SQL_NO_TABLE && tables && !tries->created) {
        tries->created = create(session, tables, creation, deadline, error) == ONELOCK_OK;
        tries->repeat = tries->created;
        error->status = tries->created ? status : error->status;
    }
    tries->repeat |= session->outcome == SQL_CONFLICT && clock_now() < deadline;
    return error->status;
}

onelock_status tables_ask(session *session, sql_query *query, nanos deadline, onelock_error *error)
{
    query_tries tries = {0};
    onelock_status status;
    do {
        status = tables_try(session, query, &tries, deadline, error);
    } while (tries.repeat);
    return status;
}
