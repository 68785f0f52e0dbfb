/* The process runs out of threads or of descriptors. Every call must work or name the cause, and a lock that
 * was granted must be kept. */
#include "harness/runner.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>

/* As RLIMIT_NPROC does, this limits the threads that run at once. */
static atomic_int thread_limit = INT_MAX;
static atomic_int thread_count;
static atomic_bool thread_refused;

typedef struct thread_start {
    void *(*run)(void *);
    void *argument;
} thread_start;

static void *run_counted(void *argument)
{
    thread_start start = *(thread_start *)argument;
    free(argument);
    void *result = start.run(start.argument);
    thread_count--;
    return result;
}

/* The library and the stores' clients call this in place of the C library's. */
__attribute__((visibility("default"))) int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                                                          void *(*run)(void *), void *argument)
{
    if (thread_count++ >= thread_limit) {
        thread_count--;
        thread_refused = true;
        return EAGAIN;
    }
    thread_start *start = malloc(sizeof *start);
    REQUIRE(start);
    *start = (thread_start){run, argument};
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    return real(thread, attributes, run_counted, start);
}

typedef struct resource {
    const char *cause;        /* in a message */
    void (*leave)(int count); /* makes all but that many unavailable */
    bool (*restore)(void);    /* true if it may have run out */
} resource;

static void leave_threads(int count)
{
    thread_refused = false;
    thread_limit = thread_count + count;
}

static bool restore_threads(void)
{
    thread_limit = INT_MAX;
    return thread_refused;
}

enum {
    DESCRIPTORS_MAX = 256,
    SPARE_ENOUGH = 12
};

static struct rlimit usual_limit;
static int fillers[DESCRIPTORS_MAX];
static int filler_count;
static int spare;

static void leave_descriptors(int count)
{
    getrlimit(RLIMIT_NOFILE, &usual_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS_MAX, usual_limit.rlim_max});
    for (int fd; (fd = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;) {
        fillers[filler_count++] = fd;
    }
    for (spare = 0; spare < count; spare++) {
        close(fillers[--filler_count]);
    }
}

static bool restore_descriptors(void)
{
    while (filler_count > 0) {
        close(fillers[--filler_count]);
    }
    setrlimit(RLIMIT_NOFILE, &usual_limit);
    return spare < SPARE_ENOUGH;
}

static const resource threads = {"thread", leave_threads, restore_threads};
static const resource descriptors = {"Too many open files", leave_descriptors, restore_descriptors};

/* Kept until the resource is restored, because a failing case needs it too. */
static text complaint;

static bool worked(const resource *resource, const char *call, onelock_status status,
                   const onelock_error *error)
{
    bool explained = (status == ONELOCK_EXHAUSTED || status == ONELOCK_UNAVAILABLE) &&
                     strstr(error->message, resource->cause);
    if (status != ONELOCK_OK && !explained) {
        format_text(&complaint, "%s gave %s: %s", call, onelock_status_name(status), error->message);
    }
    return status == ONELOCK_OK;
}

#define WORKED(call) worked(resource, #call, (call), &error)

static bool give_result(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock, (void)data;
    return onelock_result_append(result, "done", 4);
}

static void use_a_store(const resource *resource, const char *key)
{
    static outcome wait;
    wait.calls = 0;
    onelock_error error;
    onelock_store *store;
    onelock_lock *lock;
    if (!WORKED(onelock_open(store_url(SHORT_TTL).bytes, NULL, &store, &error))) {
        return;
    }
    if (WORKED(onelock_acquire(store, key, NULL, &lock, &error))) {
        bool waits = WORKED(onelock_acquire_async(store, &key, 1, ONELOCK_OPTIONS(.wait_ms = 1000),
                                                  record_outcome, &wait, &error));
        WORKED(onelock_release(lock, &error));
        if (waits && worked(resource, "the wait", await_outcome(&wait), &wait.result)) {
            WORKED(onelock_release(wait.lock, &error));
        }
        const onelock_once_options *options =
            ONELOCK_ONCE_OPTIONS(.wait_ms = ONELOCK_NO_WAIT, .at_most_once = true);
        WORKED(onelock_once(store, key, options, give_result, NULL, NULL, &error));
    }
    onelock_close(store);
}

static void run_out_at_each_point(const resource *resource)
{
    onelock_store *helper = open_store("");
    release(hold_when_free(helper, "warm"));
    *complaint.bytes = '\0';
    bool ran_out = true;
    int count = 0;
    for (; ran_out; count++) {
        const char *key = TEXT("key:%d", count);
        resource->leave(count);
        use_a_store(resource, key);
        ran_out = resource->restore();
        if (*complaint.bytes) {
            STOP("with %d to spare, %s", count, complaint.bytes);
        }
        release(hold_when_free(helper, key));
        EXPECT(ONELOCK_OK, onelock_forget(helper, key, NULL, &error));
    }
    REQUIRE(count > 1);
}

CASE(with_too_few_threads_each_call_works_or_says_so, 0)
{
    run_out_at_each_point(&threads);
}

CASE(with_too_few_descriptors_each_call_works_or_says_so, 0)
{
    run_out_at_each_point(&descriptors);
}

CASE(a_holder_needs_no_new_thread_or_descriptor, 0)
{
    static outcome loss;
    onelock_store *store = open_store(SHORT_TTL);
    onelock_lock *lock = hold_when_free(store, "key");
    onelock_lock *limited =
        hold_with(store, "limited",
                  ONELOCK_OPTIONS(.max_hold_ms = 500, .on_lost = record_outcome, .on_lost_data = &loss));
    leave_threads(0);
    leave_descriptors(0);
    for (int64_t end = now_ms() + 3 * SHORT_TTL_MS / 2; onelock_held(lock) && now_ms() < end;) {
        usleep(5000);
    }
    onelock_error error;
    onelock_status status = onelock_release(lock, &error);
    int told = loss.calls;
    restore_descriptors();
    restore_threads();
    if (status != ONELOCK_OK) {
        STOP("%s", error.message);
    }
    assert_int_equal(told, 1);
    EXPECT(ONELOCK_LOST, onelock_release(limited, &error));
}

CASE(a_program_may_exit_at_any_moment, SHARED)
{
    check_exits_at_any_moment(store_url("").bytes);
    release(hold_when_free(open_store(""), "exit"));
}
