/* From an SQLSTATE, or from libpq's words where it gives none, to an outcome. */
#include "base/error.h"
#include "stores/postgres/link.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *state; /* or its class */
    onelock_status status;
    sql_outcome outcome;
} states[] = {
    {"40", ONELOCK_UNAVAILABLE, SQL_CONFLICT},
    /* These three come of two clients creating a table at once. */
    {"23505", ONELOCK_UNAVAILABLE, SQL_CONFLICT},
    {"42P07", ONELOCK_UNAVAILABLE, SQL_CONFLICT},
    {"42710", ONELOCK_UNAVAILABLE, SQL_CONFLICT},
    {"42P01", ONELOCK_UNAVAILABLE, SQL_NO_TABLE},
    {"42501", ONELOCK_DENIED, SQL_REFUSED},
    {"3F000", ONELOCK_DENIED, SQL_REFUSED},
    {"22", ONELOCK_INVALID, SQL_REFUSED},
    {"53200", ONELOCK_EXHAUSTED, SQL_REFUSED},
    {"42", ONELOCK_UNSUPPORTED, SQL_REFUSED},
    {"0A", ONELOCK_UNSUPPORTED, SQL_REFUSED},
    {"08", ONELOCK_UNAVAILABLE, SQL_BROKEN},
    {"57P", ONELOCK_UNAVAILABLE, SQL_BROKEN},
    /* Our prepared statement is missing: something in between has moved us to another session. */
    {"26000", ONELOCK_UNSUPPORTED, SQL_BROKEN},
};

sql_outcome explain_result(const PGresult *result, onelock_error *error)
{
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!state || !message) {
        message = PQresultErrorMessage(result);
        error_format(error, ONELOCK_UNAVAILABLE, 0, "%.*s", (int)strcspn(message, "\n"), message);
        return SQL_BROKEN;
    }
    size_t count = sizeof states / sizeof *states;
    size_t i = 0;
    while (i < count && strncmp(state, states[i].state, strlen(states[i].state)) != 0) {
        i++;
    }
    error_format(error, i < count ? states[i].status : ONELOCK_UNAVAILABLE, 0, "%.300s (SQLSTATE %s)",
                 message, state);
    return i < count ? states[i].outcome : SQL_REFUSED;
}

static onelock_status status_in(const char *message)
{
    static const struct {
        const char *text;
        onelock_status status;
    } signs[] = {
        {" 28P01: ", ONELOCK_DENIED},
        {" 28000: ", ONELOCK_DENIED},
        {" 42501: ", ONELOCK_DENIED},
        {"authentication failed", ONELOCK_DENIED},
        {"certificate", ONELOCK_DENIED},
        {"private key", ONELOCK_DENIED},
        {"channel binding", ONELOCK_DENIED},
        {"does not support SSL", ONELOCK_DENIED},
        {"Permission denied", ONELOCK_DENIED},
        {" 3D000: ", ONELOCK_INVALID},
        {" 42704: ", ONELOCK_INVALID},
        {" 42601: ", ONELOCK_INVALID},
        {" 22023: ", ONELOCK_INVALID},
        {"no such database", ONELOCK_INVALID},
        {"unsupported startup parameter", ONELOCK_INVALID},
        {" value: \"", ONELOCK_INVALID},
        {"port number", ONELOCK_INVALID},
        {"invalid integer value", ONELOCK_INVALID},
        {"is too long (maximum", ONELOCK_INVALID},
    };
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++) {
        if (strstr(message, signs[i].text)) {
            return signs[i].status;
        }
    }
    return ONELOCK_UNAVAILABLE;
}

onelock_status explain_connection(const PGconn *connection, onelock_error *error)
{
    const char *message = PQerrorMessage(connection);
    onelock_status status = PQconnectionNeedsPassword(connection) ? ONELOCK_DENIED : status_in(message);
    /* There is a line for each attempt: the one that decided the status names the cause. */
    char line[400] = "the connection has ended";
    while (*message) {
        size_t length = strcspn(message, "\n");
        snprintf(line, sizeof line, "%.*s", (int)length, message);
        if (status_in(line) == status || PQconnectionNeedsPassword(connection)) {
            break;
        }
        message += length + (message[length] == '\n');
    }
    return error_set(error, status, "%s", line);
}
