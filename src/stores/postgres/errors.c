/* The server's and libpq's errors, as statuses and messages. Without an SQLSTATE, the message's text
 * decides. */
#include "stores/postgres/connection.h"

#include <stdio.h>

#define DENIED ONELOCK_DENIED, SQL_REFUSED
#define INVALID ONELOCK_INVALID, SQL_REFUSED
#define UNSUPPORTED ONELOCK_UNSUPPORTED, SQL_REFUSED
#define EXHAUSTED ONELOCK_EXHAUSTED, SQL_REFUSED

typedef struct known_state {
    const char *state; /* or its class */
    const char *part;  /* of the message, where the state has several causes; or NULL */
    onelock_status status;
    sql_outcome outcome;
    const char *cause; /* if the server's message does not name it; or NULL */
} known_state;

/* The first that matches applies. */
static const known_state states[] = {
    /* Plain SQL cannot raise an error, so our statements cause this one on purpose. */
    {"22P02", "not the primary", ONELOCK_UNAVAILABLE, SQL_NOT_PRIMARY, READ_ONLY_CAUSE},
    {"25006", NULL, ONELOCK_UNAVAILABLE, SQL_NOT_PRIMARY, READ_ONLY_CAUSE},
    {"23505", "onelock_jobs_v1_pkey", DENIED,
     "the job table's id sequence is behind: have the table's owner run SELECT "
     "setval(pg_get_serial_sequence('onelock_jobs_v1', 'id'), max(id)) FROM onelock_jobs_v1"},
    {"40", NULL, ONELOCK_UNAVAILABLE, SQL_CONFLICT, NULL},
    /* These three occur when two clients create a table at once. */
    {"23505", "pg_", ONELOCK_UNAVAILABLE, SQL_CONFLICT, NULL},
    {"42P07", NULL, ONELOCK_UNAVAILABLE, SQL_CONFLICT, NULL},
    {"42710", NULL, ONELOCK_UNAVAILABLE, SQL_CONFLICT, NULL},
    {"42P01", NULL, ONELOCK_UNAVAILABLE, SQL_NO_TABLE, NULL},
    {"42501", NULL, DENIED, NULL},
    {"3F000", NULL, DENIED, NULL},
    {"28", NULL, DENIED, NULL},
    {"2200H", NULL, EXHAUSTED, NULL},
    {"53100", NULL, EXHAUSTED, "the server's disk is full"},
    {"53200", NULL, EXHAUSTED, NULL},
    {"53400", NULL, EXHAUSTED, NULL},
    {"54", NULL, EXHAUSTED, NULL},
    /* The data, a constraint, a trigger, a damaged table, or a transaction that has failed. */
    {"21", NULL, INVALID, NULL},
    {"22", NULL, INVALID, NULL},
    {"23", NULL, INVALID, NULL},
    {"27", NULL, INVALID, NULL},
    {"2F", NULL, INVALID, NULL},
    {"3D", NULL, INVALID, NULL},
    {"44", NULL, INVALID, NULL},
    {"P0", NULL, INVALID, NULL},
    {"XX001", NULL, INVALID, NULL},
    {"XX002", NULL, INVALID, NULL},
    {"25P02", NULL, INVALID, NULL},
    {"42", NULL, UNSUPPORTED, NULL},
    {"0A", NULL, UNSUPPORTED, NULL},
    {"55000", "replica identity", UNSUPPORTED, NULL},
    {"08", NULL, ONELOCK_UNAVAILABLE, SQL_BROKEN, NULL},
    {"57P", NULL, ONELOCK_UNAVAILABLE, SQL_BROKEN, NULL},
    /* The server ends the connection at an idle or a transaction timeout. */
    {"25P03", NULL, ONELOCK_UNAVAILABLE, SQL_BROKEN, NULL},
    {"25P04", NULL, ONELOCK_UNAVAILABLE, SQL_BROKEN, NULL},
    /* Our prepared statement is missing: a pooler has moved us to another session. */
    {"26000", NULL, ONELOCK_UNSUPPORTED, SQL_BROKEN, NULL},
    {"", NULL, ONELOCK_UNAVAILABLE, SQL_REFUSED, NULL},
};

static sql_outcome describe_state(const char *state, const char *message, onelock_error *error)
{
    const known_state *found = states;
    while (strncmp(state, found->state, strlen(found->state)) != 0 ||
           (found->part && !strstr(message, found->part))) {
        found++;
    }
    if (!found->cause) {
        error_format(error, found->status, 0, "%.300s (SQLSTATE %s)", message, state);
    } else if (found->part) {
        error_format(error, found->status, 0, "%s", found->cause);
    } else {
        error_format(error, found->status, 0, "%s (%.200s, SQLSTATE %s)", found->cause, message, state);
    }
    return found->outcome;
}

sql_outcome describe_result_error(const PGresult *result, onelock_error *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message) {
        message = PQresultErrorMessage(result);
        error_format(error, ONELOCK_UNAVAILABLE, 0, "%.*s", (int)strcspn(message, "\n"), message);
        return SQL_BROKEN;
    }
    return describe_state(state, message, error);
}

onelock_status describe_user_reply(const onelock_sql_reply *failure, onelock_error *error)
{
    char line[sizeof error->message];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(failure->message, "\n"), failure->message);
    if (!*failure->sqlstate) {
        return error_set(error, ONELOCK_UNAVAILABLE, "%s", line);
    }
    /* The caller has just checked that the server is the primary, so the cause is the transaction. */
    return describe_state(failure->sqlstate, line, error) == SQL_NOT_PRIMARY
               ? error_set(error, ONELOCK_INVALID, "the connection's transaction is read-only")
               : error->status;
}

static onelock_status status_in(const char *message)
{
    static const struct {
        const char *text;
        onelock_status status;
    } patterns[] = {
        {" 28P01: ", ONELOCK_DENIED},
        {" 28000: ", ONELOCK_DENIED},
        {" 42501: ", ONELOCK_DENIED},
        {"authentication failed", ONELOCK_DENIED},
        {"certificate", ONELOCK_DENIED},
        {"private key", ONELOCK_DENIED},
        {"channel binding", ONELOCK_DENIED},
        {"does not support SSL", ONELOCK_DENIED},
        {"unknown ca", ONELOCK_DENIED},
        {"protocol version", ONELOCK_DENIED},
        {"GSSAPI encryption required", ONELOCK_DENIED},
        {"authentication method", ONELOCK_DENIED},
        {"Permission denied", ONELOCK_DENIED},
        {" 3D000: ", ONELOCK_INVALID},
        {" 42704: ", ONELOCK_INVALID},
        {" 42601: ", ONELOCK_INVALID},
        {" 22023: ", ONELOCK_INVALID},
        {" 55P02: ", ONELOCK_INVALID},
        {"weak sslmode", ONELOCK_INVALID},
        {"definition of service", ONELOCK_INVALID},
        {"service file", ONELOCK_INVALID},
        {"no such database", ONELOCK_INVALID},
        {"unsupported startup parameter", ONELOCK_INVALID},
        {" value: \"", ONELOCK_INVALID},
        {"port number", ONELOCK_INVALID},
        {"invalid integer value", ONELOCK_INVALID},
        {"is too long (maximum", ONELOCK_INVALID},
    };
    for (size_t i = 0; i < sizeof patterns / sizeof *patterns; i++) {
        if (strstr(message, patterns[i].text)) {
            return patterns[i].status;
        }
    }
    return ONELOCK_UNAVAILABLE;
}

onelock_status describe_connection_error(const PGconn *pg, onelock_error *error)
{
    const char *message = PQerrorMessage(pg);
    onelock_status status = PQconnectionNeedsPassword(pg) ? ONELOCK_DENIED : status_in(message);
    /* libpq gives a line for each try to connect. The line that decided the status names the cause. */
    char line[400] = "the connection has ended";
    while (*message) {
        size_t length = strcspn(message, "\n");
        snprintf(line, sizeof line, "%.*s", (int)length, message);
        if (status_in(line) == status || PQconnectionNeedsPassword(pg)) {
            break;
        }
        message += length + (message[length] == '\n');
    }
    return error_set(error, status, "%s", line);
}
