/* Shared holds and permits. */
#include "harness/runner.h"

#define READER ONELOCK_OPTIONS(.shared = true)
#define ONE_OF(count) ONELOCK_OPTIONS(.permits = (count))

static onelock_status probe_with(onelock_store *store, const onelock_options *options)
{
    onelock_lock *lock;
    onelock_status status = onelock_acquire(store, "key", options, &lock, NULL);
    return status == ONELOCK_OK ? onelock_release(lock, NULL) : status;
}

CASE(sharing_works_or_is_unsupported, 0)
{
    onelock_store *store = open_store("");
    onelock_status expected = the_backend->abilities & SHARED_LOCKS ? ONELOCK_OK : ONELOCK_UNSUPPORTED;
    EXPECT(expected, probe_with(store, READER));
    EXPECT(expected, probe_with(store, ONE_OF(2)));
    EXPECT(ONELOCK_INVALID, probe_with(store, ONELOCK_OPTIONS(.shared = true, .permits = 2)));
    EXPECT(ONELOCK_INVALID, probe_with(store, ONE_OF(ONELOCK_PERMITS_MAX + 1)));
}

CASE(readers_hold_together_and_writers_alone, SHARED_LOCKS)
{
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    onelock_lock *readers[] = {hold_with(store, "key", READER), hold_with(store, "key", READER),
                               hold_with(contender, "key", READER)};
    assert_int_equal(onelock_token(readers[0]), 0);
    onelock_info info = inspect(contender, "key");
    assert_true(info.held && info.shared && info.holders == 3 && info.token == 0 && info.waiters == 0);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        EXPECT(ONELOCK_BUSY, probe(store, "key"));
        EXPECT(ONELOCK_BUSY, probe_with(contender, ONE_OF(9)));
        release(readers[i]);
    }
    onelock_lock *writer = hold(store, "key");
    EXPECT(ONELOCK_BUSY, probe_with(store, READER));
    EXPECT(ONELOCK_BUSY, probe_with(contender, READER));
    EXPECT(ONELOCK_BUSY, probe_with(contender, ONE_OF(9)));
    release(writer);
}

CASE(a_waiting_writer_goes_before_later_readers, SHARED_LOCKS)
{
    static outcome writer;
    static outcome readers[3];
    onelock_store *store = open_store("");
    onelock_lock *first = hold_with(store, "key", READER);
    start_wait(open_contender(store), "key", &writer);
    EVENTUALLY(probe_with(store, READER) == ONELOCK_BUSY);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        start_acquire(i ? store : open_contender(store), "key",
                      ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS, .shared = true), &readers[i]);
    }
    await_waiters(store, "key", 4);
    release(first);
    EXPECT(ONELOCK_OK, await_outcome(&writer));
    assert_int_equal(readers[0].calls + readers[1].calls + readers[2].calls, 0);
    release(writer.lock);
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        EXPECT(ONELOCK_OK, await_outcome(&readers[i]));
    }
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        release(readers[i].lock);
    }
}

CASE(a_writer_that_gives_up_lets_the_readers_behind_it_in, SHARED_LOCKS)
{
    static outcome writer;
    static outcome reader;
    onelock_store *store = open_store("");
    onelock_lock *first = hold_with(store, "key", READER);
    onelock_canceller *canceller;
    EXPECT(ONELOCK_OK, onelock_canceller_new(&canceller, &error));
    start_acquire(open_contender(store), "key",
                  ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER, .canceller = canceller), &writer);
    EVENTUALLY(probe_with(store, READER) == ONELOCK_BUSY);
    start_acquire(store, "key", ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS, .shared = true), &reader);
    await_waiters(store, "key", 2);
    onelock_cancel(canceller);
    onelock_canceller_free(canceller);
    EXPECT(ONELOCK_OK, await_outcome(&reader));
    release(reader.lock);
    release(first);
}

CASE(a_reader_reenters_past_a_waiting_writer, SHARED_LOCKS)
{
    static outcome writer;
    onelock_store *store = open_store("");
    onelock_lock *outer = hold_with(store, "key", READER);
    start_wait(store, "key", &writer);
    EXPECT(ONELOCK_OK, probe_with(store, ONELOCK_OPTIONS(.shared = true, .reentrant = true)));
    EXPECT(ONELOCK_BUSY, probe_with(store, ONELOCK_OPTIONS(.wait_ms = ONELOCK_FOREVER, .reentrant = true)));
    release(outer);
    EXPECT(ONELOCK_OK, await_outcome(&writer));
    release(writer.lock);
}

CASE(permits_admit_their_number_and_tell_who_disagrees, SHARED_LOCKS)
{
    static outcome third;
    onelock_store *store = open_store("");
    onelock_store *contender = open_contender(store);
    onelock_lock *first = hold_with(store, "key", ONE_OF(2));
    onelock_lock *second;
    onelock_error why;
    assert_int_equal(onelock_acquire(contender, "key", ONE_OF(3), &second, &why), ONELOCK_INVALID);
    assert_contains(why.message, "2 permits");
    EXPECT(ONELOCK_INVALID, probe_with(store, ONE_OF(3)));
    second = hold_with(contender, "key", ONE_OF(2));
    EXPECT(ONELOCK_BUSY, probe_with(store, ONE_OF(2)));
    EXPECT(ONELOCK_BUSY, probe(contender, "key"));
    assert_int_equal(inspect(store, "key").permits, 2);
    start_acquire(contender, "key", ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS, .permits = 2), &third);
    release(first);
    EXPECT(ONELOCK_OK, await_outcome(&third));
    release(second);
    release(third.lock);
    EXPECT(ONELOCK_OK, probe_with(store, ONE_OF(3)));
}

typedef struct room {
    onelock_store *stores[3];
    atomic_int inside[3]; /* writers, readers, permit holders */
} room;

static bool come_and_go(size_t index, void *data)
{
    room *room = data;
    unsigned seed = (unsigned)index;
    for (int i = 0; i < 80; i++) {
        int kind = index < 8 ? 2 : rand_r(&seed) % 2;
        onelock_lock *lock;
        onelock_status status =
            onelock_acquire(room->stores[index % 3], "key",
                            ONELOCK_OPTIONS(.wait_ms = i % 4 ? 3 * TEST_TIMEOUT_MS : i % 3,
                                            .shared = kind == 1, .permits = kind == 2 ? 3 : 0),
                            &lock, NULL);
        if (status == ONELOCK_BUSY && i % 4 == 0) {
            continue;
        }
        int alike = ++room->inside[kind];
        bool fits = alike <= (int[]){1, 64, 3}[kind] && !room->inside[(kind + 1) % 3] &&
                    !room->inside[(kind + 2) % 3];
        usleep(200);
        room->inside[kind]--;
        if (onelock_release(lock, NULL) != ONELOCK_OK || status != ONELOCK_OK || !fits) {
            return false;
        }
    }
    return true;
}

CASE(a_crowd_of_all_kinds_never_overlaps, SHARED_LOCKS)
{
    onelock_store *store = open_store("ttl=1h");
    on_threads(12, come_and_go, &(room){.stores = {store, open_contender(store), open_contender(store)}});
}

CASE(a_dead_or_frozen_holders_permit_comes_back, SHARED_LOCKS | SHARED)
{
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *steady = hold_with(store, "key", ONE_OF(3));
    child_client *killed = child_start(SHORT_TTL);
    child_client *frozen = child_start(SHORT_TTL);
    EXPECT(ONELOCK_OK, child_call(killed, "share key 3"));
    EXPECT(ONELOCK_OK, child_call(frozen, "share key 3"));
    THROUGHOUT(SHORT_TTL_MS, probe_with(store, ONE_OF(3)) == ONELOCK_BUSY);
    child_kill(killed);
    process_freeze(frozen->pid);
    const onelock_options *patient = ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS, .permits = 3);
    onelock_lock *successors[] = {hold_with(store, "key", patient), hold_with(store, "key", patient)};
    process_thaw(frozen->pid);
    EXPECT(ONELOCK_LOST, child_call(frozen, "release"));
    EXPECT(ONELOCK_BUSY, child_call(frozen, "share key 3"));
    release(steady);
    release(successors[0]);
    release(successors[1]);
}

CASE(break_max_hold_and_close_end_shared_holds, SHARED_LOCKS)
{
    static outcome writer;
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *readers[] = {hold_with(store, "key", READER), hold_with(store, "key", READER)};
    start_wait(open_contender(store), "key", &writer);
    EXPECT(ONELOCK_OK, onelock_break(open_contender(store), "key", 0, NULL, &error));
    EXPECT(ONELOCK_OK, await_outcome(&writer));
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        EVENTUALLY(!onelock_held(readers[i]));
        EXPECT(ONELOCK_LOST, onelock_release(readers[i], &error));
    }
    release(writer.lock);

    onelock_lock *stuck = hold_with(store, "key", ONELOCK_OPTIONS(.max_hold_ms = 50, .shared = true));
    release(hold_when_free(store, "key"));
    EXPECT(ONELOCK_LOST, onelock_release(stuck, &error));

    readers[0] = hold_with(store, "key", READER);
    readers[1] = hold_with(store, "key", READER);
    start_wait(store, "key", &writer);
    close_store(store);
    EXPECT(ONELOCK_CANCELLED, await_outcome(&writer));
    EXPECT(ONELOCK_LOST, onelock_release(readers[0], &error));
    EXPECT(ONELOCK_LOST, onelock_release(readers[1], &error));
}

CASE(a_dropped_reply_takes_one_permit, SHARED_LOCKS | NETWORKED)
{
    relay *relay;
    onelock_store *store = open_relayed("ttl=1h", &relay);
    EXPECT(ONELOCK_OK, probe_with(store, ONE_OF(2)));
    relay_drop_reply_to(relay, encoded_key("invoice").bytes);
    onelock_lock *lock = hold_with(store, "invoice", ONE_OF(2));
    assert_int_equal(relay_caught(relay), 1);
    assert_int_equal(inspect(store, "invoice").holders, 1);
    release(lock);
}
