/* Which errors are worth retrying, and that each names its cause. */
#include "clients/clients.h"

#define JOB ONELOCK_NEW_JOB(.type = "t")

static char large[ONELOCK_PAYLOAD_MAX];

static onelock_status expect_large(const onelock_job *job, void *data, onelock_error *error)
{
    return memcmp(job->payload, large, job->payload_size) == 0 ? succeed(job, data, error) : ONELOCK_INVALID;
}

static const onelock_new_job *job_of_size(size_t size, onelock_new_job *job)
{
    *job = *ONELOCK_NEW_JOB(.type = "t", .payload = large, .payload_size = size);
    return job;
}

/* Connections keep the limit that the server had when they were made. */
static onelock_store *open_with_packet_limit(int limit, client *own)
{
    for (size_t i = 0; i < sizeof large; i++) {
        large[i] = (char)(i * 7 + i / 256);
    }
    sql_text("SET GLOBAL max_allowed_packet = %d", limit);
    *own = client_connect(the_port);
    return open_queue("timeout=20s");
}

static void restore_packet_limit(client *own)
{
    client_close(own);
    sql_text("SET GLOBAL max_allowed_packet = DEFAULT");
}

CASE(a_batch_is_split_by_the_servers_packet_limit, MYSQL_DIALECT)
{
    client own;
    onelock_store *store = open_with_packet_limit(4 << 20, &own);
    static onelock_new_job jobs[600];
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        job_of_size(i < 4 ? ONELOCK_PAYLOAD_MAX : 5000, &jobs[i]);
    }
    EXPECT(ONELOCK_OK, onelock_jobs_add(store, jobs, COUNT_OF(jobs), NULL, &error));
    fixture *fixture =
        fixture_open(store, ONELOCK_DISPATCHER_OPTIONS(.most_workers = 50, .drain = true), expect_large);
    EXPECT(ONELOCK_OK, fixture_await(fixture));
    assert_int_equal(counts_of(store, "t").done, COUNT_OF(jobs));
    restore_packet_limit(&own);
}

/* The search ends at the largest job that is sent, which the server must still take. */
CASE(a_job_that_fits_no_packet_is_refused_and_the_error_names_the_setting, MYSQL_DIALECT)
{
    client own;
    onelock_store *store = open_with_packet_limit(32 << 10, &own);
    onelock_new_job jobs[2];
    size_t fits = 0;
    for (size_t step = 16 << 10; step > 0; step /= 2) {
        onelock_error error;
        if (onelock_jobs_add(store, job_of_size(fits + step, jobs), 1, NULL, &error) == ONELOCK_OK) {
            fits += step;
        } else {
            assert_int_equal(error.status, ONELOCK_EXHAUSTED);
            assert_contains(error.message, "max_allowed_packet is 32768");
        }
    }
    assert_in_range(fits, 15 << 10, 16 << 10);
    int64_t before = counts_of(store, "t").due;
    job_of_size(1, &jobs[0]);
    job_of_size(fits + 1, &jobs[1]);
    EXPECT(ONELOCK_EXHAUSTED, onelock_jobs_add(store, jobs, 2, NULL, &error));
    EXPECT_CAUSE(ONELOCK_EXHAUSTED, "max_allowed_packet",
                 onelock_jobs_add_mysql(store, own.mysql, jobs, 2, NULL, &error));
    assert_int_equal(counts_of(store, "t").due, before);
    EXPECT(ONELOCK_OK, client_add(&own, store, job_of_size(fits, jobs), NULL, &error));
    restore_packet_limit(&own);
}

static bool give_largest_result(const onelock_lock *lock, onelock_result *result, void *data)
{
    (void)lock;
    (void)data;
    return onelock_result_append(result, large, ONELOCK_RESULT_MAX);
}

CASE(the_largest_result_fits_a_packet_limit_of_one_megabyte, MYSQL_DIALECT)
{
    client own;
    open_with_packet_limit(1 << 20, &own);
    const char *const methods[] = {"prefix=native:", "prefix=table:&method=table"};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        onelock_store *store = open_store(TEXT("timeout=20s&%s", methods[i]));
        EXPECT(ONELOCK_OK, onelock_once(store, "key", NULL, give_largest_result, NULL, NULL, &error));
        onelock_result *result;
        EXPECT(ONELOCK_OK, onelock_once(store, "key", NULL, give_largest_result, NULL, &result, &error));
        size_t size;
        const void *bytes = onelock_result_bytes(result, &size);
        REQUIRE(!onelock_result_ran(result) && size == ONELOCK_RESULT_MAX && memcmp(bytes, large, size) == 0);
        onelock_result_free(result);
    }
    restore_packet_limit(&own);
}

CASE(an_account_with_no_connection_left_is_unavailable, 0)
{
    add_guest("limited");
    sql_text("ALTER USER limited %s 1", by_dialect("WITH MAX_USER_CONNECTIONS", "CONNECTION LIMIT"));
    text url = url_as("limited:" GUEST_PASSWORD, FIRST_ADDRESS, "");
    onelock_lock *lock = hold(open_url(url.bytes, NULL), "key");
    EXPECT_CAUSE(ONELOCK_UNAVAILABLE, "connections",
                 onelock_jobs_add(open_url(url.bytes, NULL), JOB, 1, NULL, &error));
    release(lock);
}

CASE(missing_rights_on_the_job_table_are_denied, 0)
{
    add_text(open_store(""), "t", "");
    add_guest("reader");
    sql_text("GRANT SELECT ON onelock_jobs_v1 TO reader");
    sql_text("GRANT SELECT ON onelock_job_types_v1 TO reader");
    onelock_store *store = open_url(url_as("reader:" GUEST_PASSWORD, FIRST_ADDRESS, "").bytes, NULL);
    REQUIRE(counts_of(store, "t").due > 0);
    EXPECT_CAUSE(ONELOCK_DENIED, "onelock_jobs_v1", onelock_jobs_add(store, JOB, 1, NULL, &error));
    EXPECT(ONELOCK_DENIED, fixture_await(fixture_open(store, NULL, succeed)));
}

CASE(a_database_that_has_been_dropped_is_invalid, 0)
{
    sql_text("CREATE DATABASE passing");
    onelock_store *store = open_url(TEXT("%s://%s:" SQL_PASSWORD "@" FIRST_ADDRESS ":%d/passing?timeout=20s",
                                         the_sql_server.scheme, superuser(), the_port),
                                    NULL);
    add_text(store, "t", "");
    sql_text("DROP DATABASE passing %s", by_dialect("", "(FORCE)"));
    EXPECT_CAUSE(ONELOCK_INVALID, "passing", onelock_jobs_add(store, JOB, 1, NULL, &error));
}

/* A trigger raises each error, in place of the fault that would cause it. */
CASE(a_full_disk_and_a_triggers_error_are_not_worth_retrying, 0)
{
    static const struct {
        const char *mysql;
        const char *postgres;
        onelock_status status;
        const char *cause;
    } errors[] = {{"'HY000' SET MYSQL_ERRNO = 1114,", "53100", ONELOCK_EXHAUSTED, "full"},
                  {"'45000' SET", "P0001", ONELOCK_INVALID, "raised"},
                  {"'23000' SET MYSQL_ERRNO = 1452,", "23503", ONELOCK_INVALID, "raised"}};
    onelock_store *store = open_queue("");
    add_text(store, "t", "");
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        if (on_postgres()) {
            sql_text("CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS "
                     "$$ BEGIN RAISE 'raised' USING ERRCODE = '%s'; END $$",
                     errors[i].postgres);
        }
        sql_text("CREATE TRIGGER failing BEFORE INSERT ON onelock_jobs_v1 FOR EACH ROW %s",
                 by_dialect(TEXT("SIGNAL SQLSTATE %s MESSAGE_TEXT = 'raised'", errors[i].mysql),
                            "EXECUTE FUNCTION fail()"));
        EXPECT_CAUSE(errors[i].status, errors[i].cause, onelock_jobs_add(store, JOB, 1, NULL, &error));
        sql_text("DROP TRIGGER failing %s", by_dialect("", "ON onelock_jobs_v1"));
    }
}

/* A process loads each plugin once, so each round has a new one. */
CASE(threads_that_need_an_authentication_plugin_at_once_all_log_in, MYSQL_DIALECT)
{
    enum {
        ROUNDS = 30
    };
    if (strcmp(the_backend->name, "mariadb") == 0) {
        sql_text("INSTALL SONAME 'auth_ed25519'");
        sql_text("CREATE USER plugged IDENTIFIED VIA ed25519 USING PASSWORD('" GUEST_PASSWORD "')");
    } else {
        sql_text("CREATE USER plugged IDENTIFIED WITH sha256_password BY '" GUEST_PASSWORD "'");
    }
    sql_text("GRANT SELECT ON " SQL_DATABASE ".* TO plugged");
    text url = url_as("plugged:" GUEST_PASSWORD, FIRST_ADDRESS, "ssl-mode=disabled&timeout=20s");
    for (int round = 0; round < ROUNDS; round++) {
        assert_int_equal(process_end(process_start((const char *[]){LOGINS_PATH, url.bytes, NULL}, -1), 0),
                         0);
    }
}
