/* memcached's URLs, accounts and settings. */
#include "harness/checkup.h"
#include "harness/runner.h"
#include "servers/memcached_server.h"

#include <signal.h>

static text url_of(const char *account, const char *rest)
{
    text url;
    format_text(&url, "memcached://%s127.0.0.1:%d%s", account, the_port, rest);
    return url;
}

CASE(a_bad_url_is_refused_with_its_cause, 0)
{
    expect_try_error(ONELOCK_INVALID, "one host", url_of("", TEXT(",localhost:%d", the_port)).bytes);
    expect_try_error(ONELOCK_INVALID, "prefix=", url_of("", "/locks").bytes);
    expect_try_error(ONELOCK_INVALID, "password", url_of("app@", "").bytes);
    expect_try_error(ONELOCK_INVALID, "space", url_of("a%20b:secret@", "").bytes);
    expect_try_error(ONELOCK_INVALID, "space", url_of("app:a%20secret@", "").bytes);
    expect_try_error(ONELOCK_INVALID, "107", TEXT("memcached://%s/%0107d", scratch_directory(), 0));
    expect_try_error(ONELOCK_INVALID, "binary", url_of("", "?binary=true").bytes);
}

CASE(a_unix_socket_works, 0)
{
    const char *path = TEXT("%s/socket", server_directory("memcached-unix").bytes);
    pid_t server = server_start((const char *[]){"memcached", "-s", path, NULL});
    onelock_lock *lock = hold_when_free(open_url(TEXT("memcached://%s", path), NULL), "key");
    EXPECT(ONELOCK_BUSY, probe(open_url(TEXT("memcache://%s", path), NULL), "key"));
    release(lock);
    process_end(server, SIGKILL);
}

CASE(a_server_with_accounts_needs_the_right_password, 0)
{
    memcached_restart_with((const char *[]){"-Y", memcached_accounts_file("app:right:secret\n").bytes, NULL});
    release(hold_when_free(open_url(url_of("app:right:secret@", "").bytes, NULL), "key"));
    expect_try_error(ONELOCK_DENIED, "refused the user and password", url_of("app:secret@", "").bytes);
    expect_try_error(ONELOCK_DENIED, "password_file=", url_of("", "").bytes);
    the_backend->restart(false);
}

CASE(a_server_without_accounts_is_never_sent_the_password, 0)
{
    relay *relay;
    open_relayed("", &relay);
    relay_drop_reply_to(relay, "secret");
    const char *url = TEXT("memcached://app:secret@127.0.0.1:%d", relay_port(relay));
    release(hold_when_free(open_url(url, NULL), "key"));
    assert_int_equal(relay_caught(relay), 0);
}

CASE(a_checkup_gives_the_real_lease_and_warns_of_settings, 0)
{
    findings found = findings_of(store_url(SHORT_TTL).bytes);
    assert_contains(found.server.bytes, "memcached 1.");
    assert_int_equal(found.lease_ms, 4000);
    assert_sole_warning(found, "-M");
    memcached_restart_with((const char *[]){"-M", NULL});
    assert_int_equal(findings_of(store_url("").bytes).warning_count, 0);
    memcached_restart_with((const char *[]){"-M", "-I", "32k", "-o", "slab_chunk_max=16384", NULL});
    assert_sole_warning(findings_of(store_url("").bytes), "-I 1m");
    memcached_restart_with((const char *[]){"-M", "-C", NULL});
    assert_sole_warning(findings_of(store_url("").bytes), "without -C");
    expect_try_error(ONELOCK_UNSUPPORTED, "without -C", store_url("").bytes);
    the_backend->restart(false);
}
