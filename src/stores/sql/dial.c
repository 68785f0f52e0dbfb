#include "stores/sql/dial.h"

#include "base/error.h"
#include "base/thread.h"

#include <stdlib.h>

/* While the name server is silent, abandoned attempts pile up to this many and no further. */
enum {
    ATTEMPTS_MAX = 32
};

typedef struct attempt {
    sql_settings *settings;
    nanos deadline;
    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t ended;
    bool done;
    bool abandoned;
    sql_link *link;
    onelock_error result;
} attempt;

static void attempt_free(attempt *attempt)
{
    attempt->settings->attempts--;
    settings_drop(attempt->settings);
    pthread_cond_destroy(&attempt->ended);
    pthread_mutex_destroy(&attempt->mutex);
    free(attempt);
}

static void *connect_in_background(void *argument)
{
    attempt *attempt = argument;
    sql_link *link = NULL;
    onelock_error result = {0};
    result.status = the_dialect.connect(attempt->settings, attempt->deadline, &link, &result);
    pthread_mutex_lock(&attempt->mutex);
    attempt->link = link;
    attempt->result = result;
    attempt->done = true;
    bool abandoned = attempt->abandoned;
    pthread_cond_signal(&attempt->ended);
    pthread_mutex_unlock(&attempt->mutex);
    if (abandoned) {
        if (link) {
            the_dialect.close(link);
        }
        attempt_free(attempt);
    }
    return NULL;
}

onelock_status dial(sql_settings *settings, nanos deadline, sql_link **link, onelock_error *error)
{
    if (!settings->needs_lookup) {
        return the_dialect.connect(settings, deadline, link, error);
    }
    if (settings->attempts >= ATTEMPTS_MAX) {
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot resolve the host name in time");
    }
    attempt *made = malloc(sizeof *made);
    if (!made) {
        return error_no_memory(error);
    }
    *made = (attempt){settings_share(settings), deadline, PTHREAD_MUTEX_INITIALIZER,
                      .ended = PTHREAD_COND_INITIALIZER};
    settings->attempts++;
    pthread_t thread;
    int failure = thread_start(&thread, "onelock-connect", connect_in_background, made);
    if (failure) {
        attempt_free(made);
        return error_system(error, failure, "cannot start a thread");
    }
    pthread_mutex_lock(&made->mutex);
    while (!made->done && wait_until(&made->ended, &made->mutex, deadline)) {
    }
    bool done = made->done;
    made->abandoned = !done;
    pthread_mutex_unlock(&made->mutex);
    if (!done) {
        pthread_detach(thread);
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot resolve the host name and connect in time");
    }
    pthread_join(thread, NULL);
    *link = made->link;
    onelock_status status = error_copy(error, &made->result);
    attempt_free(made);
    return status;
}
