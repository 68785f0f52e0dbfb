/* acquire, extend and release. */
#include "format.h"
#include "run.h"

#include <onelock/ticket.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Linux's limit for one argument of a command. */
enum {
    ARGUMENT_SIZE_MAX = 128 * 1024
};

static int print_ticket(const options *options, const char *ticket, uint64_t token)
{
    if (strlen(ticket) >= ARGUMENT_SIZE_MAX) {
        log_line("the ticket would be longer than a command's argument may be: name fewer or shorter keys");
        return EXIT_USAGE;
    }
    if (options->json) {
        json_t *object = json_pack("{ss}", "ticket", ticket);
        set_number(object, "token", token, (int64_t)token);
        print_json(object);
    } else {
        puts(ticket);
    }
    return finish_output(0);
}

static int detach(const run *run, onelock_lock *lock)
{
    uint64_t token = onelock_token(lock);
    char *ticket;
    onelock_error error;
    if (onelock_detach(lock, run->options->for_ms, &ticket, &error) != ONELOCK_OK) {
        return log_failure(&error);
    }
    int status = print_ticket(run->options, ticket, token);
    if (status != 0) {
        onelock_ticket_release(run->store, ticket, NULL);
    }
    free(ticket);
    return status;
}

int acquire_main(const options *given)
{
    options options = *given;
    options.label = options.label ? options.label : "ticket";
    run run = {.options = &options};
    onelock_lock *lock = NULL;
    onelock_error error;
    int status = run_begin(&run);
    if (status == 0 && onelock_tickets_check(run.store, &error) != ONELOCK_OK) {
        status = log_failure(&error);
    }
    if (status == 0 && strncmp(onelock_store_name(run.store), "memory:", strlen("memory:")) == 0) {
        log_line("memory:// belongs to one process, so the hold would end when acquire exits: use file://");
        status = EXIT_USAGE;
    }
    status = status ? status : run_acquire(&run, &lock);
    return run_end(&run, lock ? detach(&run, lock) : status);
}

onelock_status extend_ticket(const options *options, onelock_store *store, onelock_error *error)
{
    return onelock_ticket_extend(store, options->words[0], options->for_ms, error);
}

onelock_status release_ticket(const options *options, onelock_store *store, onelock_error *error)
{
    return onelock_ticket_release(store, options->words[0], error);
}
