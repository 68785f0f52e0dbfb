/* Waiting for the keys, until they are granted, the time is up or a signal arrives. */
#include "messages.h"
#include "nesting.h"
#include "run.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct acquire {
    run *run;
    onelock_canceller *canceller;
    int signal; /* the signal that cancelled the wait, or 0 */
    onelock_lock *lock;
    onelock_error result;
    atomic_bool done;
} acquire;

static void log_outage(run *run, const char *cause)
{
    if (atomic_exchange(&run->may_log_outage, false)) {
        log_line("the store is unavailable; still waiting: %s", cause);
    }
}

void run_on_event(const onelock_event *event, void *data)
{
    run *run = data;
    if (event->kind == ONELOCK_EVENT_OUTAGE) {
        log_outage(run, event->message);
    } else if (event->kind == ONELOCK_EVENT_LOST) {
        signals_wake(&run->signals);
    }
}

bool run_logs_waits(const run *run)
{
    return run->options->verbose || isatty(STDERR_FILENO);
}

bool run_signal_ends_wait(const run *run, int number)
{
    /* The others are meant for the command, and a standby gets them together with the holder. */
    return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGALRM ||
           (number == SIGHUP && !run->options->reload);
}

void run_record_signal(run *run, int number)
{
    run->keyboard_signal = run->signals.from_keyboard && number == SIGINT ? number : 0;
}

const char *run_label(const run *run, char name[ONELOCK_LABEL_MAX + 1])
{
    if (run->options->label) {
        return run->options->label;
    }
    /* The command's arguments may hold secrets, so only its name is shown to others. */
    snprintf(name, ONELOCK_LABEL_MAX + 1, "%s", basename(run->options->command[0]));
    return name;
}

static void on_done(onelock_lock *lock, const onelock_error *result, void *data)
{
    acquire *acquire = data;
    const signals *signals = &acquire->run->signals;
    acquire->lock = lock;
    acquire->result = *result;
    acquire->done = true;
    signals_wake(signals);
}

static void acquire_within(acquire *acquire, int64_t wait_ms)
{
    run *run = acquire->run;
    const options *options = run->options;
    char name[ONELOCK_LABEL_MAX + 1];
    const onelock_options *settings =
        ONELOCK_OPTIONS(.wait_ms = wait_ms, .label = run_label(run, name), .canceller = acquire->canceller,
                        .shared = options->shared, .permits = (uint32_t)options->permits);
    onelock_error error;
    acquire->done = false;
    if (onelock_acquire_async(run->store, options->words, options->word_count, settings, on_done, acquire,
                              &error) != ONELOCK_OK) {
        acquire->result = error;
        return;
    }
    /* Checks once more after the grant, in case a signal came at the same time. */
    for (bool done = false; !done;) {
        done = acquire->done;
        int number = signals_wait(&run->signals, done ? 0 : -1);
        if (run_signal_ends_wait(run, number) && !acquire->signal) {
            acquire->signal = number;
            run_record_signal(run, number);
            onelock_cancel(acquire->canceller);
        }
    }
}

void run_log_holders(const run *run)
{
    enum {
        KEYS_SHOWN = 16
    };
    if (!run->options->verbose) {
        log_store(run->store);
    }
    onelock_report *report;
    for (size_t i = 0; i < run->options->word_count && i < KEYS_SHOWN; i++) {
        if (onelock_inspect(run->store, run->options->words[i], &report, NULL) != ONELOCK_OK) {
            return;
        }
        log_holder(onelock_report_at(report, 0));
        onelock_report_free(report);
    }
}

/* Tries once without waiting, and logs why that failed. True if a wait of *wait_ms should follow. */
static bool try_and_log(acquire *acquire, int64_t *wait_ms)
{
    int64_t began = now_ms();
    acquire_within(acquire, 0);
    onelock_status status = acquire->result.status;
    if (acquire->signal || (status != ONELOCK_BUSY && status != ONELOCK_UNAVAILABLE)) {
        return false;
    }
    if (status == ONELOCK_BUSY) {
        run_log_holders(acquire->run);
    }
    if (*wait_ms != ONELOCK_FOREVER && (*wait_ms -= now_ms() - began) <= 0) {
        return false;
    }
    acquire->run->may_log_outage = true;
    if (status == ONELOCK_BUSY) {
        log_line("waiting");
    } else {
        log_outage(acquire->run, acquire->result.message);
    }
    return true;
}

int run_acquire(run *run, onelock_lock **lock)
{
    const options *options = run->options;
    acquire acquire = {.run = run};
    if (onelock_canceller_new(&acquire.canceller, &acquire.result) != ONELOCK_OK) {
        return log_failure(&acquire.result);
    }
    warn_of_deadlock(options, run->store);
    bool logs_waits = run_logs_waits(run);
    int64_t wait_ms = options->wait_ms;
    run->may_log_outage = !logs_waits && wait_ms != 0;
    if (!logs_waits || try_and_log(&acquire, &wait_ms)) {
        acquire_within(&acquire, wait_ms);
    }
    run->may_log_outage = false;
    onelock_canceller_free(acquire.canceller);
    if (acquire.signal) {
        onelock_release(acquire.lock, NULL);
        return EXIT_SIGNAL_BASE + acquire.signal;
    }
    *lock = acquire.lock;
    if (acquire.result.status == ONELOCK_BUSY) {
        if (logs_waits) {
            log_failure(&acquire.result);
        }
        return options->busy_status;
    }
    if (*lock && options->verbose) {
        log_line("holding \"%s\" with token %llu", options->words[0],
                 (unsigned long long)onelock_token(*lock));
    }
    return *lock ? 0 : log_failure(&acquire.result);
}
