/* Finds the primary among a URL's hosts and their addresses, within a deadline. Host names are resolved for
 * each connection. The client libraries get one address at a time, because they resolve names with no
 * deadline, and never move on from an address that does not reply. */
#include "stores/sql/store.h"

#include <stdio.h>

#define POSTPONE_SILENT_FOR (30 * SECOND)

typedef struct search {
    sql_store *store;
    nanos deadline;
    sql_connection *found;
    onelock_error failure; /* the causes so far */
    address_list postponed[URL_HOSTS_MAX];
    size_t postponed_count;
} search;

static bool is_over(const search *search)
{
    return search->found || search->failure.status != ONELOCK_UNAVAILABLE ||
           (*search->failure.message && clock_now() >= search->deadline);
}

/* The end of an equal share of the time that is left. */
static nanos end_of_share(nanos deadline, size_t shares)
{
    nanos now = clock_now();
    return shares > 1 ? now + (deadline - now) / (nanos)shares : deadline;
}

static bool was_silent(sql_store *store, const sql_host *host, const char *address)
{
    bool silent = false;
    nanos now = clock_now();
    pthread_mutex_lock(&store->mutex);
    for (size_t i = 0; i < ADDRESSES_MAX; i++) {
        silent |= now < host->silent[i].until && strcmp(host->silent[i].text, address) == 0;
    }
    pthread_mutex_unlock(&store->mutex);
    return silent;
}

static void set_silent_until(sql_store *store, sql_host *host, const char *address, nanos until)
{
    pthread_mutex_lock(&store->mutex);
    silent_address *slot = host->silent;
    for (silent_address *each = host->silent; each < host->silent + ADDRESSES_MAX; each++) {
        if (strcmp(each->text, address) == 0) {
            slot = each;
            break;
        }
        slot = each->until < slot->until ? each : slot;
    }
    snprintf(slot->text, sizeof slot->text, "%s", address);
    slot->until = until;
    pthread_mutex_unlock(&store->mutex);
}

/* A permanent error is reported alone. Temporary errors are listed together, each with its server. */
static void add_failure(search *search, const char *server, const char *port, bool is_last,
                        const onelock_error *cause)
{
    onelock_error before = search->failure;
    if (cause->status != ONELOCK_UNAVAILABLE || (is_last && !*before.message)) {
        search->failure = *cause;
    } else {
        error_format(&search->failure, ONELOCK_UNAVAILABLE, 0, "%s%s%s port %s: %s", before.message,
                     *before.message ? "; " : "", server, port, cause->message);
    }
}

/* The last address is not checked for being the primary. The caller finds that out with no extra request. */
static void try_address(search *search, sql_host *host, const char *address, nanos reply_by, bool is_last)
{
    onelock_error error = {0};
    sql_target target = {host->name, host->endpoint ? address : NULL, host->port, reply_by};
    sql_query check = {.statement = SQL_CHECK_PRIMARY};
    search->found = connection_log_in(search->store, &target, search->deadline, &error);
    if (search->found && !is_last &&
        connection_run_raw(search->found, &check, search->deadline, &error) != SQL_DONE) {
        connection_close(search->found);
        search->found = NULL;
    }
    bool silent = !search->found && clock_now() >= reply_by;
    if (silent || was_silent(search->store, host, address)) {
        set_silent_until(search->store, host, address, silent ? clock_now() + POSTPONE_SILENT_FOR : 0);
    }
    if (!search->found) {
        add_failure(search, host->endpoint ? address : host->name, host->port, is_last, &error);
    }
}

/* Addresses that recently did not reply are left for try_postponed. */
static void try_host(search *search, size_t index)
{
    sql_settings *settings = &search->store->settings;
    sql_host *host = &settings->hosts[index];
    size_t hosts_left = settings->host_count - index;
    nanos deadline = end_of_share(search->deadline, hosts_left + (search->postponed_count > 0));
    address_list found = {.count = 1};
    onelock_error error;
    if (host->endpoint && endpoint_resolve(host->endpoint, deadline, &found, &error) != ONELOCK_OK) {
        add_failure(search, host->name, host->port, settings->host_count == 1, &error);
        return;
    }
    address_list *postponed = &search->postponed[index];
    const char *to_try[ADDRESSES_MAX];
    size_t count = 0;
    for (size_t i = 0; i < found.count; i++) {
        if (was_silent(search->store, host, found.texts[i])) {
            memcpy(postponed->texts[postponed->count++], found.texts[i], ADDRESS_TEXT_SIZE);
            search->postponed_count++;
        } else {
            to_try[count++] = found.texts[i];
        }
    }
    for (size_t i = 0; i < count && !is_over(search); i++) {
        size_t shares = count - i + (postponed->count > 0);
        bool is_last = hosts_left == 1 && i + 1 == count && search->postponed_count == 0;
        /* An address that replied may have used more than the host's share. */
        deadline = clock_now() < deadline ? deadline : end_of_share(search->deadline, hosts_left);
        try_address(search, host, to_try[i], end_of_share(deadline, shares), is_last);
    }
}

static void try_postponed(search *search, size_t index)
{
    const address_list *postponed = &search->postponed[index];
    for (size_t i = 0; i < postponed->count && !is_over(search); i++, search->postponed_count--) {
        try_address(search, &search->store->settings.hosts[index], postponed->texts[i],
                    end_of_share(search->deadline, search->postponed_count), search->postponed_count == 1);
    }
}

sql_connection *connect_to_primary(sql_store *store, nanos deadline, onelock_error *error)
{
    search search = {store, deadline, .failure.status = ONELOCK_UNAVAILABLE};
    for (size_t i = 0; i < store->settings.host_count && !is_over(&search); i++) {
        try_host(&search, i);
    }
    for (size_t i = 0; i < store->settings.host_count && !is_over(&search); i++) {
        try_postponed(&search, i);
    }
    if (!search.found) {
        *error = search.failure;
    }
    return search.found;
}
