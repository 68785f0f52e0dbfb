/* Calls into the dialect. Those that may use OpenSSL or Kerberos are made inside the exit guard. */
#include "net/exit_guard.h"
#include "stores/sql/dialect.h"

onelock_status client_connect(const sql_settings *settings, const sql_target *target, nanos deadline,
                              sql_link **link, onelock_error *error)
{
    return EXIT_GUARDED(the_dialect.connect(settings, target, deadline, link, error), error);
}

/* A connection in plain text goes on working during the exit, so that an exit handler can release a lock. */
static bool enter(const sql_link *link, onelock_error *error)
{
    return !link->encrypted || exit_guard_enter(error) == ONELOCK_OK;
}

static void leave(bool encrypted)
{
    if (encrypted) {
        exit_guard_leave();
    }
}

void client_close(sql_link *link)
{
    bool encrypted = link->encrypted;
    if (enter(link, NULL)) {
        the_dialect.close(link);
        leave(encrypted);
    }
}

sql_outcome client_exchange(sql_link *link, sql_query *query, nanos deadline, onelock_error *error)
{
    if (!enter(link, error)) {
        return SQL_BROKEN;
    }
    sql_outcome outcome = the_dialect.exchange(link, query, deadline, error);
    leave(link->encrypted);
    return outcome;
}

void client_relay_releases(sql_link *link, driver_callbacks *host)
{
    if (enter(link, NULL)) {
        the_dialect.relay_releases(link, host);
        leave(link->encrypted);
    }
}
