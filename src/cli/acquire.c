/* Waiting for the keys, until they come, the time is up or a signal says to leave. */
#include "run.h"
#include "say.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct attempt {
    run *run;
    onelock_canceller *canceller;
    int signal; /* that ended it */
    onelock_lock *lock;
    onelock_error result;
    atomic_bool done;
} attempt;

static void say_outage(run *run, const char *cause)
{
    if (atomic_exchange(&run->rides_out_outage, false)) {
        say("the store is unavailable; still waiting: %s", cause);
    }
}

void run_on_event(const onelock_event *event, void *data)
{
    run *run = data;
    if (event->kind == ONELOCK_EVENT_OUTAGE) {
        say_outage(run, event->message);
    } else if (event->kind == ONELOCK_EVENT_LOST) {
        signals_nudge(&run->signals);
    }
}

bool run_explains(const run *run)
{
    return run->options->verbose || isatty(STDERR_FILENO);
}

void run_note_signal(run *run, int number)
{
    run->keyboard_signal = run->signals.from_keyboard && number == SIGINT ? number : 0;
}

const char *run_label(const run *run, char name[ONELOCK_LABEL_MAX + 1])
{
    /* The command's arguments may hold secrets, so only its name is shown to others. */
    snprintf(name, ONELOCK_LABEL_MAX + 1, "%s", basename(run->options->command[0]));
    return run->options->label ? run->options->label : name;
}

static void on_done(onelock_lock *lock, const onelock_error *result, void *data)
{
    attempt *attempt = data;
    const signals *signals = &attempt->run->signals;
    attempt->lock = lock;
    attempt->result = *result;
    attempt->done = true;
    signals_nudge(signals);
}

static void try_for(attempt *attempt, int64_t wait_ms)
{
    run *run = attempt->run;
    const options *options = run->options;
    char name[ONELOCK_LABEL_MAX + 1];
    const onelock_options *terms =
        ONELOCK_OPTIONS(.wait_ms = wait_ms, .label = run_label(run, name), .canceller = attempt->canceller,
                        .shared = options->shared, .permits = options->permits);
    onelock_error refusal;
    attempt->done = false;
    if (onelock_acquire_async(run->store, options->words, options->word_count, terms, on_done, attempt,
                              &refusal) != ONELOCK_OK) {
        attempt->result = refusal;
        return;
    }
    /* Once more after the grant, for a signal that came with it. */
    for (bool done = false; !done;) {
        done = attempt->done;
        int number = signals_wait(&run->signals, done ? 0 : -1);
        if (number && !attempt->signal) {
            attempt->signal = number;
            run_note_signal(run, number);
            onelock_cancel(attempt->canceller);
        }
    }
}

void run_say_holders(const run *run)
{
    enum {
        KEYS_SHOWN = 16
    };
    if (!run->options->verbose) {
        say_store(run->store);
    }
    onelock_report *report;
    for (size_t i = 0; i < run->options->word_count && i < KEYS_SHOWN; i++) {
        if (onelock_inspect(run->store, run->options->words[i], &report, NULL) != ONELOCK_OK) {
            return;
        }
        say_holder(onelock_report_at(report, 0));
        onelock_report_free(report);
    }
}

/* A first try tells whether there is anything to explain. True if the wait goes on, for *wait_ms. */
static bool try_and_explain(attempt *attempt, int64_t *wait_ms)
{
    int64_t began = now_ms();
    try_for(attempt, 0);
    onelock_status status = attempt->result.status;
    if (attempt->signal || (status != ONELOCK_BUSY && status != ONELOCK_UNAVAILABLE)) {
        return false;
    }
    if (status == ONELOCK_BUSY) {
        run_say_holders(attempt->run);
    }
    if (*wait_ms != ONELOCK_FOREVER && (*wait_ms -= now_ms() - began) <= 0) {
        return false;
    }
    attempt->run->rides_out_outage = true;
    if (status == ONELOCK_BUSY) {
        say("waiting");
    } else {
        say_outage(attempt->run, attempt->result.message);
    }
    return true;
}

int run_acquire(run *run, onelock_lock **lock)
{
    const options *options = run->options;
    attempt attempt = {.run = run};
    if (onelock_canceller_new(&attempt.canceller, &attempt.result) != ONELOCK_OK) {
        return say_failure(&attempt.result);
    }
    bool explains = run_explains(run);
    int64_t wait_ms = options->wait_ms;
    run->rides_out_outage = !explains && wait_ms != 0;
    if (!explains || try_and_explain(&attempt, &wait_ms)) {
        try_for(&attempt, wait_ms);
    }
    run->rides_out_outage = false;
    onelock_canceller_free(attempt.canceller);
    if (attempt.signal) {
        onelock_release(attempt.lock, NULL);
        return EXIT_SIGNAL_BASE + attempt.signal;
    }
    *lock = attempt.lock;
    if (attempt.result.status == ONELOCK_BUSY) {
        if (explains) {
            say_failure(&attempt.result);
        }
        return options->busy_status;
    }
    if (*lock && options->verbose) {
        say("holding \"%s\" with token %llu", options->words[0], (unsigned long long)onelock_token(*lock));
    }
    return *lock ? 0 : say_failure(&attempt.result);
}
