/* Names with several addresses, and URLs with several hosts. */
#include "clients/clients.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#define SILENT_ADDRESS "127.0.0.3"

/* Listens on the server's port at SILENT_ADDRESS, and never answers. With `drops`, its queue of connections
 * is full, so the kernel does not answer either. */
typedef struct silent_server {
    int listener;
    int filler;
} silent_server;

static silent_server start_silent_server(bool drops)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)the_port)};
    inet_pton(AF_INET, SILENT_ADDRESS, &address.sin_addr);
    silent_server made = {socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                          socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    setsockopt(made.listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    REQUIRE(bind(made.listener, (struct sockaddr *)&address, sizeof address) == 0);
    REQUIRE(listen(made.listener, drops ? 0 : 64) == 0);
    REQUIRE(!drops || connect(made.filler, (struct sockaddr *)&address, sizeof address) == 0);
    return made;
}

/* Returns how many connections were waiting. */
static size_t stop_silent_server(silent_server server)
{
    size_t count = 0;
    for (int fd; (fd = accept4(server.listener, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd)) {
        count++;
    }
    close(server.filler);
    close(server.listener);
    return count;
}

CASE(a_name_whose_first_address_is_silent_connects_and_is_verified_by_name, 0)
{
    const char *options = TEXT(
        "timeout=1s&%s=%s", by_dialect("ssl-mode=verify_identity&ssl-ca", "sslmode=verify-full&sslrootcert"),
        tls_file("ca.crt").bytes);
    name_resolves_to("localhost", SILENT_ADDRESS " " FIRST_ADDRESS);
    for (int drops = 0; drops <= 1; drops++) {
        silent_server server = start_silent_server(drops);
        release(hold_when_free(open_url(url_as(ACCOUNT, "localhost", options).bytes, NULL), "key"));
        REQUIRE(stop_silent_server(server) > 0);
    }
    name_resolves_to("", "");
}

CASE(later_connections_do_not_wait_for_an_address_that_was_silent, 0)
{
    name_resolves_to("db.test", SILENT_ADDRESS " " FIRST_ADDRESS);
    silent_server server = start_silent_server(false);
    const char *options = by_dialect("timeout=4s&ssl-mode=disabled", "timeout=4s&sslmode=disable");
    onelock_store *store = open_url(url_as(ACCOUNT, "db.test", options).bytes, NULL);
    release(hold_when_free(store, "key"));
    REQUIRE(stop_silent_server(server) > 0);
    server = start_silent_server(false);
    /* Jobs have connections of their own. */
    add_text(store, "t", "");
    assert_int_equal(stop_silent_server(server), 0);
}

/* Each of the eight addresses has 1.5 s to answer, and the login is held back for longer. */
CASE(an_address_that_has_answered_gets_the_whole_timeout, 0)
{
    static outcome wait;
    relay *relay;
    open_relayed("", &relay);
    name_resolves_to("db.test",
                     FIRST_ADDRESS " 127.0.0.4 127.0.0.5 127.0.0.6 127.0.0.7 127.0.0.8 127.0.0.9 127.0.0.10");
    relay_hold_back(relay, "\x16\x03\x01");
    onelock_store *store = open_url(TEXT("%s://" ACCOUNT "@db.test:%d/" SQL_DATABASE "?timeout=12s",
                                         the_sql_server.scheme, relay_port(relay)),
                                    NULL);
    start_acquire(store, "key", NULL, &wait);
    EVENTUALLY(relay_caught(relay) > 0);
    THROUGHOUT(1600, wait.calls == 0);
    relay_deliver(relay);
    EXPECT(ONELOCK_OK, await_outcome(&wait));
    release(wait.lock);
}

CASE(when_no_address_answers_each_is_named_with_its_cause, 0)
{
    name_resolves_to("db.test", SILENT_ADDRESS " 127.0.0.4");
    silent_server server = start_silent_server(false);
    onelock_store *store = open_url(url_as(ACCOUNT, "db.test", "timeout=600ms").bytes, NULL);
    onelock_error failure;
    assert_int_equal(onelock_jobs_pause(store, "t", false, &failure), ONELOCK_UNAVAILABLE);
    stop_silent_server(server);
    assert_contains(failure.message,
                    TEXT(SILENT_ADDRESS " port %d: cannot connect: no answer in time", the_port));
    assert_contains(failure.message, "127.0.0.4 port");
}

CASE(hosts_from_the_environment_are_tried_in_the_same_way, POSTGRES_DIALECT)
{
    silent_server server = start_silent_server(false);
    setenv("PGHOST", SILENT_ADDRESS "," FIRST_ADDRESS, 1);
    setenv("PGPORT", TEXT("%d", the_port), 1);
    onelock_store *store = open_url("postgres://" ACCOUNT "@/" SQL_DATABASE "?timeout=1s", NULL);
    unsetenv("PGHOST");
    unsetenv("PGPORT");
    release(hold_when_free(store, "key"));
    REQUIRE(stop_silent_server(server) > 0);
}
