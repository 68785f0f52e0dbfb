/* What driver/driver.h promises the core. These cases call a store's driver directly. */
#include "driver/driver.h"
#include "harness/runner.h"

#include <dlfcn.h>

typedef struct open_driver {
    const driver *methods;
    void *store;
    handle_identity identity;
    uint64_t last_serial;
} open_driver;

static void ignore_wake(driver_callbacks *callbacks, const char *name, size_t length, nanos delay)
{
    (void)callbacks, (void)name, (void)length, (void)delay;
}

static void ignore_drop(driver_callbacks *callbacks, const char *name, size_t length, uint64_t serial)
{
    (void)callbacks, (void)name, (void)length, (void)serial;
}

static void ignore_offer(driver_callbacks *callbacks, const char *name, size_t length, uint64_t serial,
                         uint32_t round, uint64_t token)
{
    (void)callbacks, (void)name, (void)length, (void)serial, (void)round, (void)token;
}

/* The result is static, because a case that fails leaves the driver's threads running. */
static open_driver *driver_open(int port, const char *options)
{
    static driver_callbacks callbacks = {.wake = ignore_wake, .offer = ignore_offer, .drop = ignore_drop};
    static open_driver opened;
    opened = (open_driver){.identity = {.pid = getpid(), .host_name = "host"}};
    handle_identity *identity = &opened.identity;
    REQUIRE(getentropy(identity->random, sizeof identity->random) == 0);
    snprintf(identity->id, sizeof identity->id, "%016llx%016llx", (unsigned long long)identity->random[0],
             (unsigned long long)identity->random[1]);
    url url;
    EXPECT(ONELOCK_OK, url_parse(TEXT("%s%s", the_backend->url(port).bytes, options), &url, &error));
    void *module =
        dlopen(TEXT(DRIVER_DIRECTORY "/%.*s.so", (int)strcspn(url.scheme, "+"), url.scheme), RTLD_NOW);
    REQUIRE(module);
    opened.methods = dlsym(module, DRIVER_SYMBOL);
    driver_setup setup = {&url, url.password, DAY, TEST_TIMEOUT_MS * MILLISECOND, identity, &callbacks};
    EXPECT(ONELOCK_OK, opened.methods->open(&setup, &opened.store, &error));
    url_free(&url);
    return &opened;
}

static driver_request new_request(open_driver *driver, const char *name)
{
    return (driver_request){.name = name,
                            .name_length = strlen(name),
                            .label = "",
                            .serial = ++driver->last_serial,
                            .mode = {.kind = HOLD_EXCLUSIVE},
                            .round = 1,
                            .poll_after = NEVER,
                            .lease = DAY};
}

static void call(const open_driver *driver, driver_batch_fn *method, driver_request *requests, size_t count)
{
    method(driver->store, requests, count, clock_now() + TEST_TIMEOUT_MS * MILLISECOND);
}

static void expect_result(onelock_status expected, const driver_request *request)
{
    EXPECT(expected, (error = request->result).status);
}

CASE(a_renewals_token_limit_is_between_its_token_and_the_next, NETWORKED)
{
    if (!(the_backend->abilities & (NATIVE_SQL | TABLE_SQL))) {
        skip();
    }
    open_driver *driver = driver_open(the_port, "");
    driver_request request = new_request(driver, "key");
    call(driver, driver->methods->take, &request, 1);
    expect_result(ONELOCK_OK, &request);
    call(driver, driver->methods->renew, &request, 1);
    expect_result(ONELOCK_OK, &request);
    call(driver, driver->methods->release, &request, 1);
    onelock_lock *next = hold(open_store(""), "key");
    assert_in_range(request.token_limit, request.token + 1, onelock_token(next));
    release(next);

    request.token_limit = 0;
    call(driver, driver->methods->renew, &request, 1);
    expect_result(ONELOCK_LOST, &request);
    assert_int_equal(request.token_limit, 0);
    driver->methods->close(driver->store);
}

static void new_batch(open_driver *driver, driver_request *requests)
{
    static char names[BATCH_MAX][16];
    for (size_t i = 0; i < BATCH_MAX; i++) {
        snprintf(names[i], sizeof *names, "key%zu", i);
        requests[i] = new_request(driver, names[i]);
    }
}

/* Where requests come in pieces, the relay's delay joins most of them. */
static void expect_few_round_trips(const open_driver *driver, driver_batch_fn *method,
                                   driver_request *requests, relay *relay)
{
    size_t before = relay_requests(relay);
    call(driver, method, requests, BATCH_MAX);
    assert_in_range(relay_requests(relay) - before, 1,
                    the_backend->abilities & NATIVE_SQL ? 1 : BATCH_MAX / 2);
}

CASE(a_batch_shares_its_round_trips_and_each_request_gets_its_own_result, NETWORKED)
{
    static driver_request requests[BATCH_MAX];
    const size_t busy = 70;
    relay *relay;
    open_relayed("", &relay);
    open_driver *driver =
        driver_open(relay_port(relay), the_backend->abilities & NATIVE_SQL ? "describe=off" : "");
    new_batch(driver, requests);
    call(driver, driver->methods->take, requests, 1);
    call(driver, driver->methods->release, requests, 1);
    onelock_store *other = open_store("");
    onelock_lock *lock = hold(other, requests[busy].name);
    relay_delay(relay, 25);

    new_batch(driver, requests);
    expect_few_round_trips(driver, driver->methods->take, requests, relay);
    for (size_t i = 0; i < BATCH_MAX; i++) {
        expect_result(i == busy ? ONELOCK_BUSY : ONELOCK_OK, &requests[i]);
        assert_int_equal(requests[i].token == 0, i == busy);
    }
    EXPECT(ONELOCK_BUSY, probe(other, requests[BATCH_MAX - 1].name));
    driver_batch_fn *methods[] = {driver->methods->renew, driver->methods->release};
    for (size_t method = 0; method < COUNT_OF(methods); method++) {
        expect_few_round_trips(driver, methods[method], requests, relay);
        for (size_t i = 0; i < BATCH_MAX; i++) {
            expect_result(i == busy ? ONELOCK_LOST : ONELOCK_OK, &requests[i]);
        }
    }
    onelock_lock *next = hold(other, requests[BATCH_MAX - 1].name);
    assert_true(onelock_token(next) > requests[BATCH_MAX - 1].token);
    release(next);
    release(lock);
    driver->methods->close(driver->store);
}

typedef struct renewal {
    open_driver *driver;
    driver_request requests[2];
    atomic_bool has_ended;
} renewal;

static void *renew_both(void *data)
{
    renewal *renewal = data;
    renewal->driver->methods->renew(renewal->driver->store, renewal->requests, 2, clock_now() + DAY);
    renewal->has_ended = true;
    return NULL;
}

static driver_request wait_in_server(open_driver *driver, onelock_store *other, const char *name)
{
    driver_request request = new_request(driver, name);
    request.queue = true;
    call(driver, driver->methods->take, &request, 1);
    expect_result(ONELOCK_BUSY, &request);
    await_waiters(other, name, 1);
    return request;
}

static bool take_again(open_driver *driver, driver_request *request)
{
    request->round++;
    request->result = (onelock_error){0};
    call(driver, driver->methods->take, request, 1);
    return request->result.status == ONELOCK_OK;
}

/* The hold is released during the renewal, and its connection then serves the next wait. */
CASE(a_renewal_does_not_wait_for_a_connection_that_has_begun_to_wait, NATIVE_SQL)
{
    static renewal renewal;
    relay *relay;
    open_relayed("", &relay);
    open_driver *driver = renewal.driver = driver_open(relay_port(relay), "describe=off");
    onelock_store *other = open_store("");
    renewal.requests[0] = new_request(driver, "steady");
    call(driver, driver->methods->take, renewal.requests, 1);
    onelock_lock *blocker = hold(other, "key");
    driver_request first = wait_in_server(driver, other, "key");
    release(blocker);
    EVENTUALLY(take_again(driver, &first));
    renewal.requests[1] = first;

    pthread_t thread;
    relay_hold_back(relay, "S"); /* the next request, in either protocol */
    REQUIRE(pthread_create(&thread, NULL, renew_both, &renewal) == 0);
    EVENTUALLY(relay_caught(relay) == 1);
    call(driver, driver->methods->release, &first, 1);
    blocker = hold(other, "key");
    driver_request second = wait_in_server(driver, other, "key");
    relay_deliver(relay);
    EVENTUALLY(renewal.has_ended);
    pthread_join(thread, NULL);
    expect_result(ONELOCK_OK, &renewal.requests[0]);
    expect_result(ONELOCK_LOST, &renewal.requests[1]);

    call(driver, driver->methods->release, &second, 1);
    call(driver, driver->methods->release, renewal.requests, 1);
    release(blocker);
    driver->methods->close(driver->store);
}
