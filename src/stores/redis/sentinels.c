#include "stores/redis/sentinels.h"

#include "base/error.h"
#include "stores/redis/node.h"

#include <string.h>

/* Once one sentinel has answered and nothing looks wrong, another gets this long, plus a multiple of the time
 * that the first took. A firewall may keep clients from those that the URL does not list. */
#define EXTRA_SENTINEL_WAIT (250 * MILLISECOND)

typedef struct search {
    sentinels *sentinels;
    search_kind kind;
    nanos deadline;
    nanos first_answer_took;
    sentinel *best; /* of those that answered: named by a majority, or else with the highest epoch */
    sentinel_count count;
    bool has_majority;
    bool disagrees; /* some answer differs from the best, */
    bool is_tied;   /* and has the same epoch */
} search;

static sentinel *find_or_add(sentinels *sentinels, const address *address)
{
    for (size_t i = 0; i < sentinels->known_count; i++) {
        if (same_address(&sentinels->known[i]->address, address)) {
            return sentinels->known[i];
        }
    }
    sentinel *made = sentinels->known_count < SENTINELS_MAX
                         ? sentinel_new(address, &sentinels->settings->sentinel_login)
                         : NULL;
    if (made) {
        sentinels->known[sentinels->known_count++] = made;
    }
    return made;
}

onelock_status sentinels_open(sentinels *sentinels, const settings *settings, const url *url,
                              onelock_error *error)
{
    *sentinels = (struct sentinels){settings, .epoch = -1};
    for (size_t i = 0; i == 0 || i < url->host_count; i++) {
        url_host host = settings_host(settings, url, i);
        address listed = {.port = host.port};
        snprintf(listed.host, sizeof listed.host, "%s", host.name);
        sentinel *made = find_or_add(sentinels, &listed);
        if (!made) {
            return error_no_memory(error);
        }
        made->in_url = true;
    }
    return ONELOCK_OK;
}

void sentinels_close(sentinels *sentinels)
{
    for (size_t i = 0; i < sentinels->known_count; i++) {
        sentinel_free(sentinels->known[i]);
    }
}

/* ---- Counting the answers ---- */

/* False for a second answer from one sentinel, by another address. */
static bool counts(const sentinels *sentinels, size_t index)
{
    const sentinel *own = sentinels->known[index];
    for (size_t i = 0; i < index && own->answered; i++) {
        const sentinel *other = sentinels->known[i];
        if (other->answered && strcmp(other->answer.identity.text, own->answer.identity.text) == 0) {
            return false;
        }
    }
    return own->answered;
}

static size_t count_votes(const sentinels *sentinels, const address *primary)
{
    size_t votes = 0;
    for (size_t i = 0; i < sentinels->known_count; i++) {
        votes += counts(sentinels, i) && same_address(&sentinels->known[i]->answer.primary, primary);
    }
    return votes;
}

static sentinel_count count_sentinels(const sentinels *sentinels)
{
    sentinel_count count = {0};
    size_t in_url = 0;
    for (size_t i = 0; i < sentinels->known_count; i++) {
        const sentinel *each = sentinels->known[i];
        in_url += each->in_url && (!each->answered || counts(sentinels, i));
        if (counts(sentinels, i)) {
            count.answered++;
            count.total = each->answer.peer_count >= count.total ? each->answer.peer_count + 1 : count.total;
            count.total_is_known |= each->answer.lists_peers;
        }
    }
    count.total = in_url > count.total ? in_url : count.total;
    return count;
}

static void tally(search *search)
{
    const sentinels *sentinels = search->sentinels;
    search->count = count_sentinels(sentinels);
    search->best = NULL;
    search->has_majority = search->disagrees = search->is_tied = false;
    for (size_t i = 0; i < sentinels->known_count && !search->has_majority; i++) {
        sentinel *each = sentinels->known[i];
        size_t votes = each->answered ? count_votes(sentinels, &each->answer.primary) : 0;
        search->has_majority = 2 * votes > search->count.total;
        if (search->has_majority ||
            (votes && (!search->best || each->answer.epoch > search->best->answer.epoch))) {
            search->best = each;
            search->count.agreeing = votes;
        }
    }
    for (size_t i = 0; i < sentinels->known_count && search->best; i++) {
        const sentinel *each = sentinels->known[i];
        if (each->answered && !same_address(&each->answer.primary, &search->best->answer.primary)) {
            search->disagrees = true;
            search->is_tied |= each->answer.epoch == search->best->answer.epoch || each->answer.epoch < 0;
        }
    }
}

/* Those that the best cannot reach are enough to have chosen another primary without it. */
static bool best_is_in_minority(const search *search)
{
    return 2 * search->best->answer.peers_down > search->count.total;
}

/* ---- Asking ---- */

static bool looks_settled(const search *search)
{
    return search->best && !search->disagrees && !search->sentinels->primary_in_doubt &&
           search->kind != SEARCH_ALL;
}

/* Returns how many are left to ask. First come those that are connected, and last those that have failed. */
static size_t choose_next(const search *search, sentinel **chosen)
{
    size_t left = 0;
    bool skips_silent = search->kind == SEARCH_ROUTINE && looks_settled(search);
    nanos now = clock_now();
    for (size_t i = 0; i < search->sentinels->known_count; i++) {
        sentinel *each = search->sentinels->known[i];
        if (each->asked || (skips_silent && each->retry_at > now)) {
            continue;
        }
        if (left++ == 0 ||
            (each->awaited != (*chosen)->awaited ? each->awaited : each->retry_at < (*chosen)->retry_at)) {
            *chosen = each;
        }
    }
    return left;
}

static void note_peer(const address *peer, void *sentinels)
{
    sentinel *found = find_or_add(sentinels, peer);
    if (found) {
        found->mentioned = true;
    }
}

static onelock_status ask_one(search *search, sentinel *sentinel, bool is_last, onelock_error *error)
{
    /* A silent one must leave time for the rest, and for the request that needs the answer. */
    nanos began = clock_now();
    nanos wait = (search->deadline - began) / (is_last && !search->best ? 1 : 3);
    if (looks_settled(search)) {
        wait = earlier(wait, EXTRA_SENTINEL_WAIT + 4 * search->first_answer_took);
    }
    onelock_status status = sentinel_ask(sentinel, search->sentinels->settings->primary_name, note_peer,
                                         search->sentinels, began + wait, error);
    sentinel->asked = true;
    sentinel->answered = status == ONELOCK_OK;
    sentinel->failures = sentinel->answered ? 0 : sentinel->failures + 1;
    sentinel->retry_at = sentinel->answered ? 0 : retry_time(began, sentinel->failures);
    if (sentinel->answered && !search->best) {
        search->first_answer_took = clock_now() - began;
    }
    tally(search);
    if (status == ONELOCK_DENIED && !strstr(error->message, "certificate")) {
        error_format(error, status, 0, "the sentinel, whose password is sentinel_password=, refused: %s",
                     error->message);
    }
    if (status != ONELOCK_OK) {
        blame_address(sentinel->address.host, sentinel->address.port, error);
    }
    return status;
}

/* Closes connections with unread replies, and forgets sentinels that no other lists any more. */
static void end_search(const search *search)
{
    sentinels *sentinels = search->sentinels;
    size_t kept = 0;
    for (size_t i = 0; i < sentinels->known_count; i++) {
        sentinel *each = sentinels->known[i];
        if (each->awaited) {
            sentinel_disconnect(each);
        }
        if (each->in_url || each->mentioned || each->answered || !search->count.total_is_known) {
            sentinels->known[kept++] = each;
        } else {
            sentinel_free(each);
        }
    }
    sentinels->known_count = kept;
}

/* ---- Deciding ---- */

/* Sentinels never forget one that has gone, so their total may be too high. A URL that lists three or more,
 * which all answer, is taken to list those that exist. */
static bool whole_url_answered(const sentinels *sentinels)
{
    size_t answered = 0;
    for (size_t i = 0; i < sentinels->known_count; i++) {
        if (sentinels->known[i]->in_url && !sentinels->known[i]->answered) {
            return false;
        }
        answered += sentinels->known[i]->in_url && counts(sentinels, i);
    }
    return answered >= 3;
}

/* A sentinel hears of a failover from the other sentinels, or through the replica that they promote. */
static onelock_status check_without_majority(const search *search, onelock_error *error)
{
    const sentinel_count *count = &search->count;
    if (search->is_tied) {
        return error_set(
            error, ONELOCK_UNAVAILABLE,
            "the sentinels name different primaries, and none has a majority: %zu of %zu answered",
            count->answered, count->total);
    }
    if (best_is_in_minority(search) && !whole_url_answered(search->sentinels) &&
        sentinel_misses_a_replica(search->best, search->sentinels->settings->primary_name,
                                  search->deadline)) {
        return error_set(
            error, ONELOCK_UNAVAILABLE,
            "%zu of %zu sentinels answered, and they cannot reach the others or a replica, which may be "
            "the primary by now (if those servers are gone for good, run SENTINEL RESET)",
            count->answered, count->total);
    }
    return ONELOCK_OK;
}

static void adopt_best(const search *search)
{
    sentinels *sentinels = search->sentinels;
    const sentinel_answer *best = &search->best->answer;
    bool is_outdated =
        best->epoch <= sentinels->epoch && (same_address(&best->primary, &sentinels->replaced) ||
                                            (best->epoch >= 0 && best->epoch < sentinels->epoch));
    /* A minority does not lead back from a primary that works. */
    if (!search->has_majority && is_outdated && search->kind != SEARCH_AFTER_FAILURE) {
        return;
    }
    if (!same_address(&best->primary, &sentinels->primary)) {
        sentinels->replaced = sentinels->primary;
        sentinels->primary = best->primary;
    }
    sentinels->epoch = best->epoch;
}

onelock_status sentinels_ask(sentinels *sentinels, search_kind kind, nanos deadline, onelock_error *error)
{
    for (size_t i = 0; i < sentinels->known_count; i++) {
        sentinel *each = sentinels->known[i];
        each->mentioned = each->asked = each->answered = false;
        sentinel_send_early(each, sentinels->settings->primary_name);
    }
    search search = {sentinels, kind, .deadline = deadline};
    onelock_status status = describe_no_answer(error);
    sentinel *next = NULL;
    size_t left;
    while ((!search.has_majority || kind == SEARCH_ALL) && clock_now() < deadline &&
           (left = choose_next(&search, &next))) {
        onelock_error why;
        /* A refusal says more than another sentinel's absence. */
        if (ask_one(&search, next, left == 1, &why) != ONELOCK_OK && status == ONELOCK_UNAVAILABLE) {
            status = error_copy(error, &why);
        }
    }
    if (search.best) {
        status = search.has_majority ? ONELOCK_OK : check_without_majority(&search, error);
        sentinels->primary_in_doubt = status != ONELOCK_OK;
        if (status == ONELOCK_OK) {
            adopt_best(&search);
        }
    }
    sentinels->count = search.count;
    end_search(&search);
    return status;
}
