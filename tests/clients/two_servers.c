/* A primary beside a replica, and a switchover from one to the other. */
#include "clients/clients.h"

#define JOB ONELOCK_NEW_JOB(.type = "t")

static long long count_jobs_at(const char *address, const char *prefix)
{
    client reader = client_connect_to(address, SQL_USER, SQL_DATABASE);
    text count = client_ask(&reader, TEXT("SELECT count(*) FROM onelock_jobs_v1 WHERE type = '%st'", prefix));
    client_close(&reader);
    return strtoll(count.bytes, NULL, 10);
}

static void expect_primary(const char *hosts)
{
    onelock_lock *lock = hold(open_url(url_as(ACCOUNT, hosts, "timeout=20s").bytes, NULL), "key");
    EXPECT(ONELOCK_BUSY, probe(open_store(""), "key"));
    release(lock);
}

CASE(a_replica_is_skipped_and_serves_no_job_or_transaction, 0)
{
    onelock_store *store = open_store("");
    add_text(store, "t", "");
    second_server_start();
    name_resolves_to("db.test", SECOND_ADDRESS " " FIRST_ADDRESS);
    expect_primary("db.test");
    if (on_postgres()) {
        expect_primary(TEXT(SECOND_ADDRESS ":%d," FIRST_ADDRESS, the_port));
    }
    name_resolves_to("db.test", SECOND_ADDRESS " 127.0.0.4");
    assert_contains(
        expect_acquire_failure(open_url(url_as(ACCOUNT, "db.test", "").bytes, NULL), ONELOCK_UNAVAILABLE)
            .message,
        "read-only");

    onelock_store *on_replica = open_url(url_as(ACCOUNT, SECOND_ADDRESS, "").bytes, NULL);
    EXPECT_CAUSE(ONELOCK_UNAVAILABLE, "read-only", onelock_jobs_add(on_replica, JOB, 1, NULL, &error));
    EXPECT_CAUSE(ONELOCK_UNAVAILABLE, "read-only",
                 onelock_jobs_count(on_replica, "t", ignore_counts, NULL, &error));
    client own = client_connect_to(SECOND_ADDRESS, SQL_USER, SQL_DATABASE);
    EXPECT_CAUSE(ONELOCK_UNAVAILABLE, "read-only", client_add(&own, store, JOB, NULL, &error));
    EXPECT_CAUSE(ONELOCK_UNAVAILABLE, "read-only",
                 client_try(&own, ONELOCK_TRANSACTION_OPTIONS(.key = "key"), &error));
    assert_int_equal(own.state, ONELOCK_DISCARD);

    second_server_promote();
    EXPECT_CAUSE(ONELOCK_INVALID, "another server", client_add(&own, store, JOB, NULL, &error));
    EXPECT_CAUSE(ONELOCK_INVALID, "another server",
                 client_try(&own, ONELOCK_TRANSACTION_OPTIONS(.store = store, .key = "key"), &error));
    client_close(&own);
}

/* On MySQL the new primary logs statements, so this shows jobs under binlog_format=STATEMENT too. */
CASE(after_a_switchover_the_name_is_resolved_again_and_jobs_go_on, 0)
{
    name_resolves_to("db.test", FIRST_ADDRESS);
    onelock_store *store = open_url(url_as(ACCOUNT, "db.test", "prefix=moved:&timeout=20s").bytes, NULL);
    client own = client_connect(the_port);
    EXPECT(ONELOCK_OK, client_add(&own, store, JOB, NULL, &error));
    client_close(&own);
    fixture *fixture = fixture_open(store, NULL, succeed);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == 1);
    second_server_start();
    second_server_promote();
    set_server_read_only(true);
    name_resolves_to("db.test", SECOND_ADDRESS);

    EVENTUALLY(onelock_jobs_add(store, ONELOCK_NEW_JOB(.type = "t", .unique_key = "u"), 1, NULL, NULL) ==
               ONELOCK_OK);
    own = client_connect_to(SECOND_ADDRESS, SQL_USER, SQL_DATABASE);
    EVENTUALLY(client_add(&own, store, JOB, NULL, NULL) == ONELOCK_OK);
    client_close(&own);
    EVENTUALLY(fixture->events[ONELOCK_DISPATCH_DONE] == 3);
    EXPECT(ONELOCK_OK, fixture_stop(fixture, ONELOCK_FOREVER));
    set_server_read_only(false);
    assert_int_equal(count_jobs_at(FIRST_ADDRESS, "moved:"), 1);
    REQUIRE(count_jobs_at(SECOND_ADDRESS, "moved:") >= 2);
}
