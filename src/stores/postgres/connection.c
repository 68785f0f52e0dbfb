/* Opening and closing a connection. */
#include "stores/postgres/connection.h"
#include "base/private_fd.h"

#include <poll.h>

static void ignore_notice(void *data, const PGresult *notice)
{
    (void)data;
    (void)notice;
}

static void close_connection(sql_connection *base)
{
    PQfinish(((postgres_connection *)base)->pg);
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

static onelock_status open_connection(sql_connection *base, const sql_settings *settings,
                                      const sql_target *target, nanos deadline, onelock_error *error)
{
    PGconn *pg = ((postgres_connection *)base)->pg = start_connecting(settings, target);
    if (!pg) {
        return error_no_memory(error);
    }
    nanos reply_by = target->first_reply_by;
    PQsetNoticeReceiver(pg, ignore_notice, NULL);
    /* The only way to see the SQLSTATE of a refused connection. */
    PQsetErrorVerbosity(pg, PQERRORS_VERBOSE);
    PostgresPollingStatusType state =
        PQstatus(pg) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (state != PGRES_POLLING_FAILED) {
        /* At each step, because libpq makes a new socket for each kind of encryption. */
        private_close(base->fd);
        base->fd = private_dup(PQsocket(pg));
        if (base->fd < 0) {
            return error_system(error, errno, "cannot connect");
        }
        if (state == PGRES_POLLING_OK) {
            base->encrypted = PQsslInUse(pg) || PQgssEncInUse(pg);
            base->handshake_id = PQbackendPID(pg);
            return PQsetnonblocking(pg, 1) == 0 ? ONELOCK_OK : describe_connection_error(pg, error);
        }
        if (!socket_wait(base->fd, state == PGRES_POLLING_READING ? POLLIN : POLLOUT, reply_by)) {
            return error_set(error, ONELOCK_UNAVAILABLE, "cannot connect: no answer in time");
        }
        reply_by = state == PGRES_POLLING_READING ? deadline : reply_by;
        state = PQconnectPoll(pg);
    }
    return describe_connection_error(pg, error);
}

const sql_dialect the_dialect = {
    .kind = DATABASE_POSTGRES,
    .connection_size = sizeof(postgres_connection),
    /* idle_session_timeout is 31 bits of milliseconds. */
    .native_lease_max = 24 * DAY,
    .native_needs = "PostgreSQL 14 or later, whose idle_session_timeout is their lease",
    .read_settings = read_settings,
    .connect = open_connection,
    .close = close_connection,
    .run = run_query,
    .receive_notifications = receive_notifications,
};
