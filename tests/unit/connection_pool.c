/* The connection pool, on connections that only count. */
#include "net/connection_pool.h"
#include "base/error.h"
#include "harness/check.h"

static connection_pool pool;
static atomic_bool refuses;
static atomic_bool stalls; /* the connects of requests that are not urgent */
static atomic_int stalled;
static atomic_int open_connections;

static onelock_status open_connection(void *context, pool_request *request, onelock_error *error)
{
    (void)context;
    if (refuses) {
        return error_set(error, ONELOCK_UNAVAILABLE, "refused");
    }
    stalled += stalls && !request->urgent;
    while (stalls && !request->urgent && clock_now() < request->deadline) {
        usleep(1000);
    }
    open_connections++;
    request->connection = &pool;
    return ONELOCK_OK;
}

static void close_connection(void *connection)
{
    (void)connection;
    open_connections--;
}

static int set_up(void **state)
{
    (void)state;
    static const connection_pool_config config = {4, 2, SECOND, open_connection, .close = close_connection};
    pool_init(&pool, &config, NULL);
    refuses = stalls = false;
    stalled = 0;
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pool_close(&pool);
    return open_connections;
}

static onelock_status use_once(bool urgent, nanos timeout)
{
    pool_request request = {urgent, .deadline = clock_now() + timeout};
    onelock_status status = pool_borrow(&pool, &request, &(onelock_error){0});
    if (status == ONELOCK_OK) {
        pool_return(&pool, &request, CONNECTION_READY);
    }
    return status;
}

static void a_server_that_refuses_connections_is_used_through_the_open_one(void **state)
{
    (void)state;
    assert_int_equal(use_once(false, 10 * SECOND), ONELOCK_OK);
    refuses = true;
    assert_int_equal(use_once(true, 10 * SECOND), ONELOCK_OK);
    pool_close_idle(&pool);
    assert_int_equal(use_once(true, 10 * SECOND), ONELOCK_UNAVAILABLE);
}

static bool always(const void *context)
{
    (void)context;
    return true;
}

static bool never(const void *context)
{
    return !always(context);
}

static void the_last_connection_is_not_spare_while_it_is_needed(void **state)
{
    (void)state;
    assert_int_equal(use_once(false, 10 * SECOND), ONELOCK_OK);
    assert_null(pool_take_spare(&pool, always));
    void *spare = pool_take_spare(&pool, never);
    assert_non_null(spare);
    close_connection(spare);
}

static void *take(void *status)
{
    *(onelock_status *)status = use_once(false, 60 * SECOND);
    return NULL;
}

static void a_renewal_does_not_wait_for_the_stalled_connect_of_a_take(void **state)
{
    (void)state;
    refuses = true;
    assert_int_equal(use_once(false, 10 * SECOND), ONELOCK_UNAVAILABLE);
    refuses = false;
    stalls = true;
    pthread_t thread;
    onelock_status taken;
    assert_int_equal(pthread_create(&thread, NULL, take, &taken), 0);
    EVENTUALLY(stalled == 1);
    onelock_status renewed = use_once(true, 5 * SECOND);
    stalls = false;
    pthread_join(thread, NULL);
    assert_int_equal(renewed, ONELOCK_OK);
    assert_int_equal(taken, ONELOCK_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_server_that_refuses_connections_is_used_through_the_open_one,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_last_connection_is_not_spare_while_it_is_needed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_renewal_does_not_wait_for_the_stalled_connect_of_a_take, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
