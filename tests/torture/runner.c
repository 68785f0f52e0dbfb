/* torture_runner SUBJECT SEED GRANTS FAULTS: strikes clients and servers until both numbers are reached, and
 * prints the history for check.py, which describes its lines. */
#include "faults/partition.h"
#include "harness/process.h"
#include "torture/victim.h"

#include <inttypes.h>

enum {
    STRUCK_AT_ONCE_MAX = 3,
    DECK_MAX = 32,
    SKIPPED = 77, /* as an exit status */
    STARVED_AFTER_MS = 3 * TEST_TIMEOUT_MS,
    SERVERS = -1 /* in place of a seat */
};

/* Each fault is one of the two. */
typedef struct card {
    const client_fault *on_client;
    const server_fault *on_server;
    bool outlasts_lease;
} card;

typedef struct ordeal {
    const client_fault *fault; /* NULL once it is healed */
    nanos began;
    nanos ends;
} ordeal;

static const subject *the_subject;
static arena *shared;
static random_state chance;
static size_t seat_count;
static victim victims[SEATS_MAX];
static ordeal ordeals[SEATS_MAX];
static nanos servers_whole_since;

static void print_fault(const char *name, int seat, nanos began, nanos ended, unsigned drops)
{
    printf("fault %s %d %" PRId64 " %" PRId64 " %d %d\n", name, seat, began, ended, !!(drops & DROPS_LOCKS),
           !!(drops & DROPS_RESULTS));
    fflush(stdout);
}

static void heal(size_t seat)
{
    const client_fault *fault = ordeals[seat].fault;
    unsigned abilities = the_subject->backend->abilities;
    unsigned drops = fault->ends_connections && abilities & NATIVE_SQL ? DROPS_LOCKS
                     : fault->ends_process && !(abilities & SHARED)    ? DROPS_RESULTS
                                                                       : 0;
    fault->heal(&victims[seat]);
    print_fault(fault->name, (int)seat, ordeals[seat].began, clock_now(), drops);
    ordeals[seat] = (ordeal){.ends = clock_now()};
    shared->seats[seat].lingers = false;
}

static bool is_well(size_t seat)
{
    nanos since = later(ordeals[seat].ends, servers_whole_since);
    return !ordeals[seat].fault && shared->seats[seat].last_served > since;
}

/* Heals what is due, and returns how many clients are not well yet. */
static size_t tend(void)
{
    size_t unwell = 0;
    for (size_t seat = 0; seat < seat_count; seat++) {
        victim_check(&victims[seat]);
        if (ordeals[seat].fault && clock_now() >= ordeals[seat].ends) {
            heal(seat);
        }
        unwell += !is_well(seat);
        if (!is_well(seat) &&
            clock_now() > later(ordeals[seat].ends, servers_whole_since) + from_ms(STARVED_AFTER_MS)) {
            shared->seats[seat].explains = true;
            usleep(4000 * TIMEOUT_MS);
            STOP("client %zu is granted nothing any more", seat);
        }
    }
    return unwell;
}

static void tend_for(int64_t ms)
{
    for (int64_t end = now_ms() + ms; now_ms() < end; usleep(5000)) {
        tend();
    }
}

/* Picks a client that is well. Mostly it is made to hold something; else the fault meets its requests. */
static size_t pick_seat(void)
{
    size_t seat = random_index(&chance, seat_count);
    bool as_holder = random_index(&chance, 4) > 0;
    while (tend() >= (seat_count > 1 ? STRUCK_AT_ONCE_MAX : 1)) {
        usleep(5000);
    }
    while (!is_well(seat)) {
        seat = (seat + 1) % seat_count;
    }
    shared->seats[seat].lingers = as_holder;
    for (int64_t end = now_ms() + 200; as_holder && !shared->seats[seat].lingering && now_ms() < end;) {
        usleep(500);
    }
    return seat;
}

static void strike_client(const card *card)
{
    int64_t longest_lease_ms = LEASE_MS + the_subject->backend->granularity_ms;
    int64_t ms = card->outlasts_lease ? longest_lease_ms + random_index(&chance, LEASE_MS / 2)
                                      : random_index(&chance, LEASE_MS / 2);
    size_t seat = pick_seat();
    nanos now = clock_now();
    ordeals[seat] = (ordeal){card->on_client, now, card->on_client->ends_process ? now : now + from_ms(ms)};
    card->on_client->strike(&victims[seat]);
}

static void strike_servers(const server_fault *fault)
{
    size_t seat = pick_seat();
    nanos began = clock_now();
    excuses_end = NEVER;
    fault->strike(&chance);
    print_fault(fault->name, SERVERS, began, earlier(excuses_end, clock_now()), fault->drops);
    servers_whole_since = clock_now();
    /* Long enough to catch a holder that is never told. */
    tend_for(shared->seats[seat].lingers ? LEASE_MS * 3 / 4 : 0);
    shared->seats[seat].lingers = false;
}

/* Every fault comes once before any comes again, so that a short run has them all. */
static card draw(void)
{
    static card deck[DECK_MAX];
    static size_t count;
    if (count == 0) {
        for (const client_fault *fault = client_faults; fault->name; fault++) {
            if (!(fault->needs & ~the_subject->backend->abilities)) {
                deck[count++] = (card){fault, .outlasts_lease = false};
                deck[count++] = (card){fault, .outlasts_lease = true};
            }
        }
        /* A subject that exists for its partitions has fewer kinds of fault, and so more of each. */
        for (int copies = the_subject->partitions ? 3 : 1; copies > 0; copies--) {
            for (size_t i = 0; i < SERVER_FAULTS_MAX && the_subject->faults[i].name; i++) {
                deck[count++] = (card){.on_server = &the_subject->faults[i]};
            }
        }
    }
    card *picked = &deck[random_index(&chance, count)];
    card drawn = *picked;
    *picked = deck[--count];
    return drawn;
}

static void bring_to_rest(void)
{
    while (tend() > 0) {
        usleep(5000);
    }
    shared->over = true;
    for (size_t seat = 0; seat < seat_count; seat++) {
        EVENTUALLY((victim_check(&victims[seat]), shared->seats[seat].resting == (int)victims[seat].threads));
    }
}

static size_t count_unobtainable(onelock_store *store)
{
    size_t count = 0;
    for (unsigned key = 0; key < LOCK_KEYS; key++) {
        onelock_lock *lock;
        count += onelock_acquire(store, KEY_NAME(key), NULL, &lock, NULL) != ONELOCK_OK;
        onelock_release(lock, NULL);
    }
    return count;
}

/* With the clients' handles still open, since closing them would tidy up. */
static size_t count_left_behind(onelock_store *store)
{
    for (unsigned key = LOCK_KEYS; key <= LOCK_KEYS + shared->once_calls / CALLS_FOR_EACH_ONCE_KEY; key++) {
        EVENTUALLY(onelock_forget(store, KEY_NAME(key), NULL, NULL) == ONELOCK_OK);
    }
    size_t (*leftovers)(void) = the_subject->backend->leftovers;
    for (int64_t end = now_ms() + TEST_TIMEOUT_MS;; usleep(100000)) {
        size_t count = leftovers ? leftovers() : 0;
        count = count ? count : count_unobtainable(store);
        if (count == 0 || now_ms() > end) {
            return count;
        }
    }
}

static void print_entries(void)
{
    static const char *const words[] = {NULL, "exclusive", "shared", "permit", "run", "only-run", "answer"};
    for (const entry *entry = shared->entries; entry <= shared->entries + shared->entry_count; entry++) {
        if (entry->kind != ENTRY_UNFINISHED) {
            printf("%s %u %u %" PRId64 " %" PRId64 " %" PRId64 " %" PRIu64 " %u %" PRId64 "\n",
                   words[entry->kind], entry->key, entry->seat, entry->asked, entry->granted, entry->sure,
                   entry->token, entry->wrote, entry->finished);
        }
    }
}

static onelock_store *set_up(void)
{
    if (the_subject->prepare) {
        the_subject->prepare();
    }
    const backend *backend = the_subject->backend;
    text url;
    format_text(&url, "%s%s", backend->url(backend->start()).bytes,
                the_subject->options ? the_subject->options : "");
    shared = arena_map(arena_path().bytes);
    seat_count = backend->abilities & SHARED ? SEATS_MAX : 1;
    for (unsigned seat = 0; seat < seat_count; seat++) {
        victims[seat] = (victim){backend,
                                 &shared->seats[seat],
                                 seat,
                                 THREADS_IN_ALL / (unsigned)seat_count,
                                 random_from_seed(random_index(&chance, INT32_MAX)),
                                 .url = url};
        victim_start(&victims[seat]);
    }
    servers_whole_since = clock_now();
    onelock_store *store;
    EXPECT(ONELOCK_OK, onelock_open(url.bytes, NULL, &store, &error));
    printf("terms %" PRId64 " %" PRId64 " %d %d\n", from_ms(LEASE_MS), from_ms(TIMEOUT_MS), PERMITS,
           !!(onelock_store_features(store) & ONELOCK_GUARDS_RESULTS));
    return store;
}

int main(int argc, char **argv)
{
    the_subject = argc == 5 ? subject_named(argv[1]) : NULL;
    if (!the_subject) {
        fprintf(stderr, "Usage: %s SUBJECT SEED GRANTS FAULTS, with a subject of subject.c\n", argv[0]);
        return 2;
    }
    if (the_subject->partitions && !network_make_private()) {
        fprintf(stderr, "%s is skipped: a partition needs root, and network namespaces\n", argv[1]);
        return SKIPPED;
    }
    chance = random_from_seed(strtoull(argv[2], NULL, 10));
    unsigned long grants = strtoul(argv[3], NULL, 10);
    unsigned long faults = strtoul(argv[4], NULL, 10);
    onelock_store *store = set_up();
    for (unsigned long struck = 0; struck < faults || shared->grants < grants; struck++) {
        /* The faults are spread out while the grants lag behind them. */
        bool lagging = shared->grants * faults < grants * struck;
        tend_for(100 + random_index(&chance, 500) + (lagging ? 1000 : 0));
        card card = draw();
        if (card.on_client) {
            strike_client(&card);
        } else {
            strike_servers(card.on_server);
        }
    }
    bring_to_rest();
    print_entries();
    printf("left %zu\n", count_left_behind(store));
    onelock_close(store);
    for (size_t seat = 0; seat < seat_count; seat++) {
        victim_stop(&victims[seat]);
    }
    the_subject->backend->stop();
    return 0;
}
