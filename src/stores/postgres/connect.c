/* A connection's start and end. */
#include "base/error.h"
#include "base/private_fd.h"
#include "net/endpoint.h"
#include "stores/postgres/link.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

static void ignore_notice(void *data, const PGresult *notice)
{
    (void)data;
    (void)notice;
}

static void link_close(sql_link *base)
{
    postgres_link *link = (postgres_link *)base;
    PQfinish(link->connection);
    if (base->fd >= 0) {
        shutdown(base->fd, SHUT_RDWR);
    }
    private_close(base->fd);
    free(link);
}

static onelock_status shake_hands(postgres_link *link, nanos answer_by, nanos deadline, onelock_error *error)
{
    PGconn *connection = link->connection;
    PQsetNoticeReceiver(connection, ignore_notice, NULL);
    /* The only way to see the SQLSTATE of a refused connection. */
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    PostgresPollingStatusType state =
        PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (state != PGRES_POLLING_FAILED) {
        /* At each step, because libpq makes a new socket for each kind of encryption. */
        private_close(link->link.fd);
        link->link.fd = private_twin(PQsocket(connection));
        if (link->link.fd < 0) {
            return error_system(error, errno, "cannot connect");
        }
        if (state == PGRES_POLLING_OK) {
            link->link.encrypted = PQsslInUse(connection) || PQgssEncInUse(connection);
            link->link.announced_id = PQbackendPID(connection);
            return PQsetnonblocking(connection, 1) == 0 ? ONELOCK_OK : explain_connection(connection, error);
        }
        if (!socket_wait(link->link.fd, state == PGRES_POLLING_READING ? POLLIN : POLLOUT, answer_by)) {
            return error_set(error, ONELOCK_UNAVAILABLE, "cannot connect: no answer in time");
        }
        answer_by = state == PGRES_POLLING_READING ? deadline : answer_by;
        state = PQconnectPoll(connection);
    }
    return explain_connection(connection, error);
}

static PGconn *start_connecting(const sql_settings *settings, const sql_target *target)
{
    const char *names[SETTINGS_MAX + 4] = {"host", "hostaddr", "port"};
    const char *values[SETTINGS_MAX + 4] = {target->host, target->address, target->port};
    size_t count = 3;
    for (size_t i = 0; i < settings->count; i++) {
        if (choice_index(settings->names[i], (const char *[]){"host", "hostaddr", "port", NULL}) < 0) {
            names[count] = settings->names[i];
            values[count++] = settings->values[i];
        }
    }
    return PQconnectStartParams(names, values, 0);
}

static onelock_status link_connect(const sql_settings *settings, const sql_target *target, nanos deadline,
                                   sql_link **out, onelock_error *error)
{
    postgres_link *link = malloc(sizeof *link);
    PGconn *connection = link ? start_connecting(settings, target) : NULL;
    if (!connection) {
        free(link);
        return error_no_memory(error);
    }
    *link = (postgres_link){{.fd = -1}, .connection = connection};
    onelock_status status = shake_hands(link, target->answer_by, deadline, error);
    if (status != ONELOCK_OK) {
        link_close(&link->link);
        return status;
    }
    *out = &link->link;
    return ONELOCK_OK;
}

const sql_dialect the_dialect = {
    .kind = DATABASE_POSTGRES,
    /* idle_session_timeout is 31 bits of milliseconds. */
    .native_lease_max = 24 * DAY,
    .native_needs = "PostgreSQL 14 or later, whose idle_session_timeout is their lease",
    .configure = link_configure,
    .connect = link_connect,
    .close = link_close,
    .exchange = link_exchange,
    .exchange_through = exchange_through,
    .relay_releases = link_relay_releases,
};
