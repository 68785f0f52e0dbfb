/* file_holders [SEED]: the file driver's entry counts and cached refusals, against a list of all claims. */
#include "properties/file_calls.h"

enum {
    CLAIMS = 256,
    /* Behind 16 waiters, the driver refuses a waiter without counting. */
    WAITERS_MAX = 3,
    STEPS = 30000
};

static uint64_t seed = 1;

typedef struct claim {
    file_store *store; /* NULL once it is detached */
    driver_request request;
    slot *slot;
    bool is_old;
    bool waits;
    nanos expires; /* 0 once it has ended */
} claim;

typedef struct model {
    random_state random;
    file_store *handles[HANDLES];
    file_store *old_handle; /* may be NULL */
    claim claims[CLAIMS];   /* in the order of their tickets */
    size_t count;
    size_t counted_grants;
    size_t cached_refusals;
} model;

/* main() gives the last two the same summary as the first, and the last also its column. */
static char keys[3][12] = {"pool"};

static bool one_in(model *model, size_t sides)
{
    return random_index(&model->random, sides) == 0;
}

static bool is_live_on(const claim *claim, const char *key)
{
    return claim->request.name == key && claim->expires > test_time;
}

/* Whether the first `end` claims admit the request. */
static bool admits(const model *model, size_t end, const driver_request *request)
{
    size_t ahead = 0;
    for (const claim *claim = model->claims; claim < model->claims + end; claim++) {
        if (is_live_on(claim, request->name) && !mode_admits(claim->request.mode, ++ahead, request->mode)) {
            return false;
        }
    }
    return true;
}

static claim *first_waiter(model *model, const char *key)
{
    for (claim *claim = model->claims; claim < model->claims + model->count; claim++) {
        if (claim->waits && is_live_on(claim, key)) {
            return claim;
        }
    }
    return NULL;
}

static bool may_proceed(const model *model, const claim *waiter)
{
    return admits(model, (size_t)(waiter - model->claims), &waiter->request);
}

static void forget(model *model, claim *claim)
{
    memmove(claim, claim + 1, (size_t)(model->claims + --model->count - claim) * sizeof *claim);
}

static size_t count_waiters(const model *model)
{
    size_t waiters = 0;
    for (size_t i = 0; i < model->count; i++) {
        waiters += model->claims[i].waits;
    }
    return waiters;
}

static void take(model *model, file_store *store, driver_request request)
{
    bool is_admitted = admits(model, model->count, &request);
    queue queue = queue_for(store, request.name);
    request.queue = count_waiters(model) < WAITERS_MAX && one_in(model, 16);
    model->counted_grants += is_admitted && entry_count_read(&queue, request.mode, 0).is_valid;
    model->cached_refusals += refusal_cache_refuses(&store->refusal, &queue, request.mode);
    assert_int_equal(call(file_take, store, &request), is_admitted ? ONELOCK_OK : ONELOCK_BUSY);
    if (is_admitted || request.queue) {
        model->claims[model->count++] =
            (claim){store, request, entry_of_request(&store->table, &request).slot, .waits = !is_admitted,
                    .expires = test_time + LEASE};
    }
}

static void take_as_old_version(model *model, driver_request request)
{
    model->old_handle = model->old_handle ? model->old_handle : open_old_handle("model");
    bool waits = !admits(model, model->count, &request);
    if (!waits || count_waiters(model) < WAITERS_MAX) {
        slot *slot = publish_old_entry(model->old_handle, &request);
        slot->ticket = draw_old_ticket(model->old_handle);
        slot->since_ms = !waits;
        model->claims[model->count++] =
            (claim){model->old_handle, request, slot, true, waits, test_time + LEASE};
    }
}

static void repeat_take(model *model, claim *waiter)
{
    waiter->waits = !may_proceed(model, waiter);
    if (waiter->is_old) {
        waiter->slot->since_ms = !waiter->waits;
        return;
    }
    assert_int_equal(call(file_take, waiter->store, &waiter->request),
                     waiter->waits ? ONELOCK_BUSY : ONELOCK_OK);
    waiter->expires = test_time + LEASE;
}

/* A release that lets the first waiter proceed must wake it. */
static void release(model *model, claim *claim)
{
    const char *key = claim->request.name;
    const struct claim *waiter = first_waiter(model, key);
    bool was_blocked = waiter && !may_proceed(model, waiter);
    queue queue = queue_for(claim->store, key);
    uint32_t wakeups = queue.table->file->wakeups[queue.column];
    bool holds = !claim->waits && claim->expires > test_time;
    assert_int_equal(call(file_release, claim->store, &claim->request), holds ? ONELOCK_OK : ONELOCK_LOST);
    forget(model, claim);
    waiter = first_waiter(model, key);
    if (was_blocked && waiter && may_proceed(model, waiter)) {
        assert_int_not_equal(queue.table->file->wakeups[queue.column], wakeups);
    }
}

/* Some detached holds end while a refusal is cached. */
static void detach(model *model, claim *claim)
{
    claim->request.keep = random_index(&model->random, 100) * MILLISECOND;
    file_detach(claim->store ? claim->store : model->handles[0], &claim->request, NEVER);
    assert_int_equal(claim->request.result.status, ONELOCK_OK);
    claim->request.ticket_handle_id = "handle";
    claim->expires = test_time + claim->request.keep;
    claim->store = NULL;
}

static void change_claim(model *model, claim *claim)
{
    bool is_live = claim->expires > test_time;
    if (is_live && claim->waits && !one_in(model, 2)) {
        repeat_take(model, claim);
    } else if (claim->is_old) {
        remove_old_entry(claim->slot);
        forget(model, claim);
    } else if (is_live && !claim->waits && (!claim->store || one_in(model, 16))) {
        detach(model, claim);
    } else if (claim->store) {
        release(model, claim);
    } else {
        forget(model, claim);
    }
}

/* To other handles, this is the death of a process. */
static void close_without_release(model *model, file_store **store)
{
    for (size_t i = model->count; i-- > 0;) {
        if (model->claims[i].store == *store) {
            forget(model, &model->claims[i]);
        }
    }
    file_driver.close(*store);
    *store = NULL;
}

/* Both versions do the same to the table. */
static void break_holds(model *model, const char *key)
{
    if (first_waiter(model, key)) {
        return;
    }
    bool broken;
    uint64_t token;
    EXPECT(ONELOCK_OK, file_break(model->handles[0], key, false, &broken, &token, NEVER, &error));
    for (claim *claim = model->claims; claim < model->claims + model->count; claim++) {
        claim->expires = claim->request.name == key ? 0 : claim->expires;
    }
}

static void check_count(const model *model, const char *key, hold_mode mode)
{
    queue queue = queue_for(model->handles[0], key);
    count_reading count = entry_count_read(&queue, mode, queue.table->file->last_ticket);
    size_t live = 0;
    for (const claim *claim = model->claims; count.is_valid && claim < model->claims + model->count;
         claim++) {
        if (is_live_on(claim, key)) {
            assert_true(same_mode(claim->request.mode, mode) && ++live <= count.entries);
        }
    }
}

static void run_step(model *model, hold_mode usual_mode)
{
    const hold_mode modes[] = {exclusive, shared, permit};
    const char *key = keys[one_in(model, 16) ? random_index(&model->random, COUNT_OF(keys)) : 0];
    hold_mode mode = one_in(model, 32) ? modes[random_index(&model->random, COUNT_OF(modes))] : usual_mode;
    file_store **store = &model->handles[random_index(&model->random, HANDLES)];
    if (one_in(model, 300)) {
        close_without_release(model, store);
        *store = open_handle("model");
    } else if (one_in(model, 500)) {
        break_holds(model, key);
    } else if (one_in(model, 30)) {
        test_time += one_in(model, 50) ? LEASE / 2 : 10 * MILLISECOND;
    } else if (model->old_handle && one_in(model, 100)) {
        close_without_release(model, &model->old_handle);
    } else if (random_index(&model->random, (size_t)4 * PERMITS) < model->count) {
        change_claim(model, &model->claims[random_index(&model->random, model->count)]);
    } else if (one_in(model, model->old_handle ? 8 : 200)) {
        take_as_old_version(model, request_for(key, mode));
    } else {
        take(model, *store, request_for(key, mode));
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        check_count(model, keys[i], shared);
        check_count(model, keys[i], permit);
    }
}

static void each_answer_is_that_of_a_list_of_all_claims(void **state)
{
    (void)state;
    static model model;
    model.random = random_from_seed(seed);
    for (size_t i = 0; i < HANDLES; i++) {
        model.handles[i] = open_handle("model");
    }
    for (size_t step = 0; step < STEPS; step++) {
        run_step(&model, step / 1000 % 3 ? permit : shared);
    }
    assert_in_range(model.counted_grants, STEPS / 20, STEPS);
    assert_in_range(model.cached_refusals, STEPS / 200, STEPS);
    for (size_t i = 0; i < HANDLES; i++) {
        file_driver.close(model.handles[i]);
    }
    if (model.old_handle) {
        file_driver.close(model.old_handle);
    }
}

static void name_key_like_first(char *key, uint64_t modulus)
{
    table table = {0};
    uint64_t first = queue_of(&table, keys[0], strlen(keys[0])).hash;
    uint16_t number = 0;
    do {
        snprintf(key, sizeof *keys, "%c:%u", modulus == SUMMARIES ? 'a' : 'b', number++);
    } while (queue_of(&table, key, strlen(key)).hash % modulus != first % modulus);
}

int main(int argc, char **argv)
{
    seed = argc > 1 ? strtoull(argv[1], NULL, 10) : seed;
    name_key_like_first(keys[1], SUMMARIES);
    name_key_like_first(keys[2], (uint64_t)SUMMARIES * COLUMNS);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_answer_is_that_of_a_list_of_all_claims),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
