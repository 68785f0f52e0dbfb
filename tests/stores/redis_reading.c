/* A blocked caller that reads its handle's notifications in place of the listener thread. */
#include "harness/runner.h"
#include "servers/redis_server.h"

#include <sys/epoll.h>

/* While a caller reads, the listener's epoll instance does not watch for input. */
static bool caller_reads(void)
{
    bool found = false;
    for (int fd = 3; fd < 256 && !found; fd++) {
        FILE *info = fopen(TEXT("/proc/self/fdinfo/%d", fd), "re");
        char line[256];
        while (info && fgets(line, sizeof line, info)) {
            const char *events = strstr(line, "events:");
            found |= events && !(strtoul(events + strlen("events:"), NULL, 16) & EPOLLIN);
        }
        if (info) {
            fclose(info);
        }
    }
    return found;
}

typedef struct reader {
    pthread_t thread;
    onelock_store *store;
    onelock_store *contender;
    onelock_lock *blocker;
    outcome outcome;
} reader;

static void *wait_for_key(void *data)
{
    reader *reader = data;
    onelock_lock *lock;
    onelock_error result;
    onelock_acquire(reader->store, "key", ONELOCK_OPTIONS(.wait_ms = TEST_TIMEOUT_MS), &lock, &result);
    record_outcome(lock, &result, &reader->outcome);
    return NULL;
}

static reader *start_reader(void)
{
    static reader made;
    made = (reader){.store = open_store("ttl=1h"), .contender = open_store("")};
    made.blocker = hold(made.contender, "key");
    REQUIRE(pthread_create(&made.thread, NULL, wait_for_key, &made) == 0);
    pthread_detach(made.thread);
    EVENTUALLY(caller_reads());
    return &made;
}

static void grant_to(reader *reader)
{
    release(reader->blocker);
    EXPECT(ONELOCK_OK, await_outcome(&reader->outcome));
    release(reader->outcome.lock);
}

/* With so long a lease, only a notification can report the break. */
static void expect_notification(const reader *reader)
{
    onelock_lock *lock = hold(reader->store, "other");
    EXPECT(ONELOCK_OK, onelock_break(reader->contender, "other", 0, NULL, &error));
    EVENTUALLY(!onelock_held(lock));
    EXPECT(ONELOCK_LOST, onelock_release(lock, &error));
}

CASE(notifications_for_other_keys_arrive_while_a_caller_reads_and_afterwards, 0)
{
    reader *reader = start_reader();
    expect_notification(reader);
    grant_to(reader);
    assert_false(caller_reads());
    expect_notification(reader);
}

CASE(a_caller_reads_again_after_the_loss_of_its_subscription, 0)
{
    reader *reader = start_reader();
    for (int i = 0; i < 3; i++) {
        EVENTUALLY(redis_number("CLIENT KILL TYPE pubsub") == 1);
    }
    EVENTUALLY(*redis_text("CLIENT LIST TYPE pubsub").bytes && caller_reads());
    expect_notification(reader);
    grant_to(reader);
}

CASE(a_close_cancels_a_caller_that_reads, 0)
{
    reader *reader = start_reader();
    close_store(reader->store);
    EXPECT(ONELOCK_CANCELLED, await_outcome(&reader->outcome));
    EVENTUALLY(inspect(reader->contender, "key").waiters == 0 ||
               !*redis_text("CLIENT LIST TYPE pubsub").bytes);
    release(reader->blocker);
}

/* Without an interruption, each wait would last until the listener's next ping, which is seconds away. */
CASE(the_end_of_a_wait_interrupts_a_caller_that_reads, 0)
{
    onelock_store *store = open_store("");
    onelock_lock *blocker = hold(open_store(""), "key");
    int64_t began = now_ms();
    for (int i = 0; i < 20; i++) {
        onelock_lock *lock;
        EXPECT(ONELOCK_BUSY, onelock_acquire(store, "key", ONELOCK_OPTIONS(.wait_ms = 20), &lock, &error));
        REQUIRE(now_ms() - began < TEST_TIMEOUT_MS);
    }
    release(blocker);
}
