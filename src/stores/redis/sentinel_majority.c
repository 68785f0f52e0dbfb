/* Choosing the primary from the answers of the sentinels. */
#include "stores/redis/sentinel.h"

/* Once a sentinel has answered and no answer conflicts, each further sentinel gets this long, plus four times
 * what the first took. A firewall may block the sentinels that the URL does not list. */
#define EXTRA_SENTINEL_WAIT (250 * MILLISECOND)

typedef struct search {
    sentinel_set *set;
    search_kind kind;
    nanos deadline;
    nanos first_answer_took;
    sentinel *best; /* a sentinel whose answer has a majority, or else the highest epoch */
    sentinel_count count;
    bool has_majority;
    bool disagrees; /* some answer differs from that of `best` */
    bool is_tied;   /* a differing answer has the same epoch as `best`, or no epoch */
} search;

/* ---- Counting the answers ---- */

/* False if the sentinel has not answered, or has already answered at another address. */
static bool has_vote(const sentinel_set *set, size_t index)
{
    const sentinel *own = set->members[index];
    for (size_t i = 0; i < index && own->answered; i++) {
        const sentinel *other = set->members[i];
        if (other->answered && strcmp(other->answer.identity.text, own->answer.identity.text) == 0) {
            return false;
        }
    }
    return own->answered;
}

static size_t count_votes(const sentinel_set *set, const address *primary)
{
    size_t votes = 0;
    for (size_t i = 0; i < set->size; i++) {
        votes += has_vote(set, i) && same_address(&set->members[i]->answer.primary, primary);
    }
    return votes;
}

static sentinel_count count_sentinels(const sentinel_set *set)
{
    sentinel_count count = {0};
    size_t in_url = 0;
    for (size_t i = 0; i < set->size; i++) {
        const sentinel *each = set->members[i];
        in_url += each->in_url && (!each->answered || has_vote(set, i));
        if (has_vote(set, i)) {
            count.answered++;
            count.total = each->answer.peer_count >= count.total ? each->answer.peer_count + 1 : count.total;
            count.total_is_known |= each->answer.lists_peers;
        }
    }
    count.total = in_url > count.total ? in_url : count.total;
    return count;
}

static void count_answers(search *search)
{
    const sentinel_set *set = search->set;
    search->count = count_sentinels(set);
    search->best = NULL;
    search->has_majority = search->disagrees = search->is_tied = false;
    for (size_t i = 0; i < set->size && !search->has_majority; i++) {
        sentinel *each = set->members[i];
        size_t votes = each->answered ? count_votes(set, &each->answer.primary) : 0;
        search->has_majority = 2 * votes > search->count.total;
        if (search->has_majority ||
            (votes && (!search->best || each->answer.epoch > search->best->answer.epoch))) {
            search->best = each;
            search->count.agreeing = votes;
        }
    }
    for (size_t i = 0; i < set->size && search->best; i++) {
        const sentinel *each = set->members[i];
        if (each->answered && !same_address(&each->answer.primary, &search->best->answer.primary)) {
            search->disagrees = true;
            search->is_tied |= each->answer.epoch == search->best->answer.epoch || each->answer.epoch < 0;
        }
    }
}

/* Whether the sentinels that `best` cannot reach are enough to have chosen another primary. */
static bool best_is_in_minority(const search *search)
{
    return 2 * search->best->answer.peers_down > search->count.total;
}

/* ---- Asking ---- */

static bool has_undisputed_answer(const search *search)
{
    return search->best && !search->disagrees && !search->set->primary_in_doubt && search->kind != SEARCH_ALL;
}

/* Returns how many sentinels are left to ask. Connected ones come first, and those that failed come last. */
static size_t choose_next(const search *search, sentinel **chosen)
{
    size_t left = 0;
    bool skips_silent = search->kind == SEARCH_ROUTINE && has_undisputed_answer(search);
    nanos now = clock_now();
    for (size_t i = 0; i < search->set->size; i++) {
        sentinel *each = search->set->members[i];
        if (each->asked || (skips_silent && each->retry_at > now)) {
            continue;
        }
        if (left++ == 0 ||
            (each->replies_pending != (*chosen)->replies_pending ? each->replies_pending
                                                                 : each->retry_at < (*chosen)->retry_at)) {
            *chosen = each;
        }
    }
    return left;
}

static onelock_status ask_one(search *search, sentinel *sentinel, bool is_last, onelock_error *error)
{
    /* A silent sentinel must leave time for the rest, and for the request that needs the answer. */
    nanos began = clock_now();
    nanos wait = (search->deadline - began) / (is_last && !search->best ? 1 : 3);
    if (has_undisputed_answer(search)) {
        wait = earlier(wait, EXTRA_SENTINEL_WAIT + 4 * search->first_answer_took);
    }
    onelock_status status = sentinel_ask(search->set, sentinel, began + wait, error);
    sentinel->asked = true;
    sentinel->answered = status == ONELOCK_OK;
    sentinel->failures = sentinel->answered ? 0 : sentinel->failures + 1;
    sentinel->retry_at = sentinel->answered ? 0 : retry_time(began, sentinel->failures);
    if (sentinel->answered && !search->best) {
        search->first_answer_took = clock_now() - began;
    }
    count_answers(search);
    if (status == ONELOCK_DENIED && !strstr(error->message, "certificate")) {
        error_format(error, status, 0,
                     "the sentinel denied access (its password goes in sentinel_password=): %s",
                     error->message);
    }
    if (status != ONELOCK_OK) {
        error_add_address(error, &sentinel->server.address);
    }
    return status;
}

/* ---- Deciding ---- */

/* Sentinels keep listing one that has been removed, so their total may be too high. If the URL lists three or
 * more and all of them answer, they are assumed to be all that exist. */
static bool whole_url_answered(const sentinel_set *set)
{
    size_t answered = 0;
    for (size_t i = 0; i < set->size; i++) {
        if (set->members[i]->in_url && !set->members[i]->answered) {
            return false;
        }
        answered += set->members[i]->in_url && has_vote(set, i);
    }
    return answered >= 3;
}

/* A sentinel learns of a failover from the other sentinels, or through the replica that they promote. */
static onelock_status check_without_majority(const search *search, onelock_error *error)
{
    const sentinel_count *count = &search->count;
    if (search->is_tied) {
        return error_set(
            error, ONELOCK_UNAVAILABLE,
            "the sentinels name different primaries, and none has a majority: %zu of %zu answered",
            count->answered, count->total);
    }
    if (best_is_in_minority(search) && !whole_url_answered(search->set) &&
        sentinel_has_replica_down(search->set, search->best, search->deadline)) {
        return error_set(
            error, ONELOCK_UNAVAILABLE,
            "%zu of %zu sentinels answered, and they cannot reach the others or a replica, which may be "
            "the primary by now (if those servers have been removed, run SENTINEL RESET)",
            count->answered, count->total);
    }
    return ONELOCK_OK;
}

static void accept_best(const search *search)
{
    sentinel_set *set = search->set;
    const sentinel_answer *best = &search->best->answer;
    bool is_outdated = best->epoch <= set->epoch && (same_address(&best->primary, &set->previous_primary) ||
                                                     (best->epoch >= 0 && best->epoch < set->epoch));
    /* While the current primary works, a minority cannot switch the handle back to an older one. */
    if (!search->has_majority && is_outdated && search->kind != SEARCH_AFTER_FAILURE) {
        return;
    }
    if (!same_address(&best->primary, &set->primary)) {
        set->previous_primary = set->primary;
        set->primary = best->primary;
    }
    set->epoch = best->epoch;
}

onelock_status sentinels_find_primary(sentinel_set *set, search_kind kind, nanos deadline,
                                      onelock_error *error)
{
    for (size_t i = 0; i < set->size; i++) {
        sentinel *each = set->members[i];
        each->listed_by_peer = each->asked = each->answered = false;
        sentinel_send_early(set, each);
    }
    search search = {set, kind, .deadline = deadline};
    onelock_status status = describe_no_answer(error);
    sentinel *next = NULL;
    size_t left;
    while ((!search.has_majority || kind == SEARCH_ALL) && clock_now() < deadline &&
           (left = choose_next(&search, &next))) {
        onelock_error why;
        /* An error reply is more useful to the user than another sentinel's outage. */
        if (ask_one(&search, next, left == 1, &why) != ONELOCK_OK && status == ONELOCK_UNAVAILABLE) {
            status = error_copy(error, &why);
        }
    }
    if (search.best) {
        status = search.has_majority ? ONELOCK_OK : check_without_majority(&search, error);
        set->primary_in_doubt = status != ONELOCK_OK;
        if (status == ONELOCK_OK) {
            accept_best(&search);
        }
    }
    set->count = search.count;
    sentinel_set_prune(set);
    return status;
}
