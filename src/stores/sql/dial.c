#include "stores/sql/dial.h"

#include "base/error.h"

#include <stdio.h>

/* For this long, new connections do not wait for an address that was silent. */
#define SILENCE_REMEMBERED (30 * SECOND)

typedef struct search {
    sql_settings *settings;
    nanos deadline;
    sql_link *link;
    onelock_error failure; /* the causes so far */
    address_list postponed[URL_HOSTS_MAX];
    size_t postponed_count;
} search;

static bool is_over(const search *search)
{
    return search->link || search->failure.status != ONELOCK_UNAVAILABLE ||
           (*search->failure.message && clock_now() >= search->deadline);
}

/* The end of an equal share of the time that is left. */
static nanos share_ends(nanos deadline, size_t shares)
{
    nanos now = clock_now();
    return shares > 1 ? now + (deadline - now) / (nanos)shares : deadline;
}

static bool was_silent(sql_settings *settings, const sql_host *host, const char *address)
{
    bool silent = false;
    nanos now = clock_now();
    pthread_mutex_lock(&settings->mutex);
    for (size_t i = 0; i < ADDRESSES_MAX; i++) {
        silent |= now < host->silent[i].until && strcmp(host->silent[i].text, address) == 0;
    }
    pthread_mutex_unlock(&settings->mutex);
    return silent;
}

static void set_silent_until(sql_settings *settings, sql_host *host, const char *address, nanos until)
{
    pthread_mutex_lock(&settings->mutex);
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
    pthread_mutex_unlock(&settings->mutex);
}

/* An error that retrying cannot cure is reported alone. Of several others, each names its server. */
static void note_failure(search *search, const char *server, const char *port, bool is_last,
                         const onelock_error *cause)
{
    onelock_error earlier = search->failure;
    if (cause->status != ONELOCK_UNAVAILABLE || (is_last && !*earlier.message)) {
        search->failure = *cause;
    } else {
        error_format(&search->failure, ONELOCK_UNAVAILABLE, 0, "%s%s%s port %s: %s", earlier.message,
                     *earlier.message ? "; " : "", server, port, cause->message);
    }
}

static onelock_status check_primary(sql_link *link, nanos deadline, onelock_error *error)
{
    sql_outcome outcome =
        client_exchange(link, &(sql_query){.statement = SQL_CHECK_PRIMARY}, deadline, error);
    if (outcome == SQL_LATE) {
        return error_set(error, ONELOCK_UNAVAILABLE, "no reply in time");
    }
    return outcome == SQL_DONE ? ONELOCK_OK : error->status;
}

static void try_address(search *search, sql_host *host, const char *address, nanos answer_by, bool is_last)
{
    sql_link *link = NULL;
    onelock_error error = {0};
    sql_target target = {host->name, host->endpoint ? address : NULL, host->port, answer_by};
    error.status = client_connect(search->settings, &target, search->deadline, &link, &error);
    if (error.status == ONELOCK_OK && !is_last &&
        check_primary(link, search->deadline, &error) != ONELOCK_OK) {
        client_close(link);
        link = NULL;
    }
    search->link = link;
    bool silent = !link && clock_now() >= answer_by;
    if (silent || was_silent(search->settings, host, address)) {
        set_silent_until(search->settings, host, address, silent ? clock_now() + SILENCE_REMEMBERED : 0);
    }
    if (!link) {
        note_failure(search, host->endpoint ? address : host->name, host->port, is_last, &error);
    }
}

/* Leaves out the addresses that were silent lately, for try_postponed. */
static void try_host(search *search, size_t index)
{
    sql_settings *settings = search->settings;
    sql_host *host = &settings->hosts[index];
    size_t hosts_left = settings->host_count - index;
    nanos deadline = share_ends(search->deadline, hosts_left + (search->postponed_count > 0));
    address_list found = {.count = 1};
    onelock_error error;
    if (host->endpoint && endpoint_resolve(host->endpoint, deadline, &found, &error) != ONELOCK_OK) {
        note_failure(search, host->name, host->port, settings->host_count == 1, &error);
        return;
    }
    address_list *postponed = &search->postponed[index];
    const char *to_try[ADDRESSES_MAX];
    size_t count = 0;
    for (size_t i = 0; i < found.count; i++) {
        if (was_silent(settings, host, found.texts[i])) {
            memcpy(postponed->texts[postponed->count++], found.texts[i], ADDRESS_TEXT_SIZE);
            search->postponed_count++;
        } else {
            to_try[count++] = found.texts[i];
        }
    }
    for (size_t i = 0; i < count && !is_over(search); i++) {
        size_t shares = count - i + (postponed->count > 0);
        bool is_last = hosts_left == 1 && i + 1 == count && search->postponed_count == 0;
        /* An address that answered may have used more than the host's share. */
        deadline = clock_now() < deadline ? deadline : share_ends(search->deadline, hosts_left);
        try_address(search, host, to_try[i], share_ends(deadline, shares), is_last);
    }
}

static void try_postponed(search *search, size_t index)
{
    const address_list *postponed = &search->postponed[index];
    for (size_t i = 0; i < postponed->count && !is_over(search); i++, search->postponed_count--) {
        try_address(search, &search->settings->hosts[index], postponed->texts[i],
                    share_ends(search->deadline, search->postponed_count), search->postponed_count == 1);
    }
}

onelock_status dial(sql_settings *settings, nanos deadline, sql_link **link, onelock_error *error)
{
    search search = {settings, deadline, .failure.status = ONELOCK_UNAVAILABLE};
    for (size_t i = 0; i < settings->host_count && !is_over(&search); i++) {
        try_host(&search, i);
    }
    for (size_t i = 0; i < settings->host_count && !is_over(&search); i++) {
        try_postponed(&search, i);
    }
    *link = search.link;
    return search.link ? ONELOCK_OK : error_copy(error, &search.failure);
}
