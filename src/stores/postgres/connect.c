/* A connection's start and end. */
#include "base/error.h"
#include "base/net.h"
#include "base/private_fd.h"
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

static onelock_status shake_hands(postgres_link *link, nanos deadline, onelock_error *error)
{
    PGconn *connection = link->connection;
    PQsetNoticeReceiver(connection, ignore_notice, NULL);
    /* The only way to see the SQLSTATE of a refused connection. */
    PQsetErrorVerbosity(connection, PQERRORS_VERBOSE);
    PostgresPollingStatusType state =
        PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (state != PGRES_POLLING_FAILED) {
        /* At each step, because libpq makes a new socket for each address and each kind of encryption. */
        private_close(link->link.fd);
        link->link.fd = private_twin(PQsocket(connection));
        if (link->link.fd < 0) {
            return error_system(error, errno, "cannot connect");
        }
        if (state == PGRES_POLLING_OK) {
            link->link.announced_id = PQbackendPID(connection);
            return PQsetnonblocking(connection, 1) == 0 ? ONELOCK_OK : explain_connection(connection, error);
        }
        if (!net_await(link->link.fd, state == PGRES_POLLING_READING ? POLLIN : POLLOUT, deadline)) {
            return error_set(error, ONELOCK_UNAVAILABLE, "cannot connect: no answer in time");
        }
        state = PQconnectPoll(connection);
    }
    return explain_connection(connection, error);
}

static onelock_status connect_with(const char *const *names, const char *const *values, nanos deadline,
                                   sql_link **out, onelock_error *error)
{
    postgres_link *link = malloc(sizeof *link);
    PGconn *connection = link ? PQconnectStartParams(names, values, 0) : NULL;
    if (!connection) {
        free(link);
        return error_no_memory(error);
    }
    *link = (postgres_link){{.fd = -1}, .connection = connection};
    onelock_status status = shake_hands(link, deadline, error);
    if (status != ONELOCK_OK) {
        link_close(&link->link);
        return status;
    }
    *out = &link->link;
    return ONELOCK_OK;
}

static nanos count_hosts(const char *list)
{
    nanos count = 1;
    for (; list && *list; list++) {
        count += *list == ',';
    }
    return count;
}

/* libpq goes on from a host that refuses, but not from one that is silent. So each gets a share of the time.
 */
static onelock_status link_connect(const sql_settings *settings, nanos deadline, sql_link **out,
                                   onelock_error *error)
{
    const char *values[SETTINGS_MAX + 1];
    memcpy(values, settings->values, sizeof values);
    for (nanos hosts_left = count_hosts(settings_get(settings, "host"));; hosts_left--) {
        nanos now = clock_now();
        nanos turn_ends = now + (deadline - now) / hosts_left;
        onelock_status status = connect_with(settings->names, values, turn_ends, out, error);
        if (status != ONELOCK_UNAVAILABLE || hosts_left == 1 || clock_now() < turn_ends) {
            return status;
        }
        for (size_t i = 0; i < settings->count; i++) {
            bool is_list = strcmp(settings->names[i], "host") == 0 || strcmp(settings->names[i], "port") == 0;
            const char *comma = is_list ? strchr(values[i], ',') : NULL;
            values[i] = comma ? comma + 1 : values[i];
        }
    }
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
