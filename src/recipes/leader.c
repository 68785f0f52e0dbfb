/* Campaigning for a key, and watching who holds it. */
#include "base/error.h"
#include "core/arguments.h"
#include "core/canceller.h"
#include "core/store.h"

#include <onelock/leader.h>

#define DEFAULT_WATCH_INTERVAL (250 * MILLISECOND)
#define RETRY_PAUSE SECOND

static void end_term(onelock_lock *lock, const onelock_error *why, void *term)
{
    (void)lock, (void)why;
    onelock_cancel(term);
}

/* Waits for the key, and leads until the hold is lost or the campaign is cancelled. `campaign` is a child of
 * the caller's canceller, and so keeps that from being freed. */
static onelock_status serve_term(onelock_store *store, const char *key,
                                 const onelock_campaign_options *options, onelock_canceller *campaign,
                                 onelock_error *failure)
{
    onelock_canceller term;
    canceller_init_child(&term, options->canceller);
    onelock_lock *lock;
    onelock_status status =
        onelock_acquire(store, key,
                        ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER, .label = options->label,
                                        .on_lost = end_term, .on_lost_data = &term, .canceller = campaign),
                        &lock, failure);
    if (status == ONELOCK_OK && onelock_held(lock) && !canceller_is_cancelled(campaign)) {
        options->on_elected(lock, options->data);
        onelock_error why;
        canceller_sleep(&term, store, NEVER, &why);
        onelock_error loss;
        options->on_deposed(onelock_check(lock, &loss) == ONELOCK_LOST ? &loss : &why, options->data);
    }
    onelock_release(lock, NULL);
    canceller_destroy_child(&term, options->canceller);
    return status;
}

onelock_status onelock_campaign(onelock_store *store, const char *key,
                                const onelock_campaign_options *options, onelock_error *error)
{
    onelock_campaign_options known = {0};
    onelock_status status = store_check(store, error);
    if (status == ONELOCK_OK && options) {
        status = read_sized_struct(options, &known, sizeof known, "ONELOCK_CAMPAIGN_OPTIONS", error);
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    if (!known.on_elected || !known.on_deposed) {
        return error_set(error, ONELOCK_INVALID, "a campaign needs both on_elected and on_deposed");
    }
    store_retain(store);
    onelock_canceller campaign;
    canceller_init_child(&campaign, known.canceller);
    onelock_error failure;
    do {
        status = serve_term(store, key, &known, &campaign, &failure);
        if (status == ONELOCK_OK || error_may_pass(status)) {
            nanos pause = status == ONELOCK_OK ? 0 : RETRY_PAUSE;
            status = canceller_sleep(&campaign, store, clock_now() + pause, &failure);
        }
    } while (status == ONELOCK_OK);
    canceller_destroy_child(&campaign, known.canceller);
    store_release(store);
    return error_copy(error, &failure);
}

/* Native SQL locks show no token. There, a term is known by its connection. */
static bool is_same_term(const onelock_info *a, const onelock_info *b)
{
    return a->held == b->held && a->token == b->token && a->connection == b->connection && a->pid == b->pid;
}

onelock_status onelock_watch_leader(onelock_store *store, const char *key, int64_t interval_ms,
                                    onelock_canceller *canceller, onelock_leader_fn on_change, void *data,
                                    onelock_error *error)
{
    if (store_check(store, error) != ONELOCK_OK) {
        return ONELOCK_INVALID;
    }
    if (!on_change || interval_ms < 0) {
        return error_set(error, ONELOCK_INVALID,
                         "the `on_change` argument is NULL, or interval_ms is negative");
    }
    store_retain(store);
    onelock_canceller watch;
    canceller_init_child(&watch, canceller);
    nanos interval = interval_ms ? from_ms(interval_ms) : DEFAULT_WATCH_INTERVAL;
    onelock_report *last = NULL;
    onelock_error failure;
    onelock_status status;
    do {
        onelock_report *report;
        status = onelock_inspect(store, key, &report, &failure);
        if (status == ONELOCK_OK) {
            const onelock_info *leader = onelock_report_at(report, 0);
            if (!last || !is_same_term(onelock_report_at(last, 0), leader)) {
                on_change(leader, data);
            }
            onelock_report_free(last);
            last = report;
        }
        if (status == ONELOCK_OK || error_may_pass(status)) {
            status = canceller_sleep(&watch, store, after(clock_now(), interval), &failure);
        }
    } while (status == ONELOCK_OK);
    onelock_report_free(last);
    canceller_destroy_child(&watch, canceller);
    store_release(store);
    return error_copy(error, &failure);
}
