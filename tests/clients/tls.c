/* What each TLS mode accepts, and that no login is sent to a server that it refuses. */
#include "clients/clients.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    /* The other TLS records that a client sends in a handshake are shorter. */
    LOGIN_RECORD_MIN = 100,
    TLS_DATA_RECORD = 23,
    MYSQL_TLS_REQUEST_SIZE = 36,
    POSTGRES_TLS_REQUEST_SIZE = 8
};

/* A proxy in front of the server for one connection, and keeps what the client sends. */
typedef struct recorder {
    int listener;
    bool hides_tls;
    size_t size;
    unsigned char sent[16384];
} recorder;

static void clear_tls_capability(unsigned char *greeting)
{
    /* After the header and the protocol: the version, the connection's id, the scramble and a filler. */
    unsigned char *capabilities = greeting + 5 + strlen((char *)greeting + 5) + 1 + 4 + 8 + 1;
    capabilities[1] &= (unsigned char)~(CLIENT_SSL >> 8);
}

static bool pass_request(recorder *recorder, int from, int to)
{
    unsigned char *bytes = recorder->sent + recorder->size;
    ssize_t size = recv(from, bytes, sizeof recorder->sent - recorder->size, 0);
    if (recorder->hides_tls && on_postgres() && recorder->size == 0 && size == POSTGRES_TLS_REQUEST_SIZE) {
        return send(from, "N", 1, MSG_NOSIGNAL) == 1;
    }
    recorder->size += size > 0 ? (size_t)size : 0;
    return size > 0 && send(to, bytes, (size_t)size, MSG_NOSIGNAL) == size;
}

static bool pass_reply(const recorder *recorder, int from, int to)
{
    unsigned char bytes[16384];
    ssize_t size = recv(from, bytes, sizeof bytes, 0);
    if (size > 0 && recorder->hides_tls && !on_postgres() && recorder->size == 0) {
        clear_tls_capability(bytes);
    }
    return size > 0 && send(to, bytes, (size_t)size, MSG_NOSIGNAL) == size;
}

static void *record(void *data)
{
    recorder *recorder = data;
    struct pollfd ends[] = {{.fd = accept4(recorder->listener, NULL, NULL, SOCK_CLOEXEC), .events = POLLIN},
                            {.fd = connect_to_port(the_port), .events = POLLIN}};
    /* Until the client closes, so that nothing that it sends is missed. */
    while (ends[0].fd >= 0 && poll(ends, 2, TEST_TIMEOUT_MS) > 0 &&
           (!ends[0].revents || pass_request(recorder, ends[0].fd, ends[1].fd))) {
        if (ends[1].revents && !pass_reply(recorder, ends[1].fd, ends[0].fd)) {
            shutdown(ends[0].fd, SHUT_WR);
            close(ends[1].fd);
            ends[1].fd = -1;
        }
    }
    close(ends[0].fd);
    close(ends[1].fd);
    return NULL;
}

typedef enum login {
    REFUSED, /* and none was sent */
    PLAIN,
    ENCRYPTED
} login;

static login login_in(const recorder *recorder)
{
    if (memmem(recorder->sent, recorder->size, SQL_DATABASE, sizeof SQL_DATABASE)) {
        return PLAIN;
    }
    for (size_t at = on_postgres() ? POSTGRES_TLS_REQUEST_SIZE : MYSQL_TLS_REQUEST_SIZE;
         at + 5 <= recorder->size;) {
        size_t length = (size_t)recorder->sent[at + 3] << 8 | recorder->sent[at + 4];
        if (recorder->sent[at] == TLS_DATA_RECORD && length >= LOGIN_RECORD_MIN) {
            return ENCRYPTED;
        }
        at += 5 + length;
    }
    return REFUSED;
}

typedef struct situation {
    const char *name;
    const char *host;
    const char *authority;
    bool hides_tls;
} situation;

static void expect_login(login expected, const char *mode, bool names_authority, const situation *situation)
{
    static recorder recorder;
    int port;
    recorder = (struct recorder){listen_on_free_port(&port), .hides_tls = situation->hides_tls};
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, record, &recorder) == 0);
    const char *authority =
        TEXT("&%s=%s", by_dialect("ssl-ca", "sslrootcert"), tls_file(situation->authority).bytes);
    /* The application's name makes the login longer than the records of the handshake. */
    const char *option = by_dialect("ssl-mode", TEXT("gssencmode=disable&application_name=%060d&sslmode", 0));
    onelock_store *store =
        open_url(TEXT("%s://" ACCOUNT "@%s:%d/" SQL_DATABASE "?timeout=20s&%s=%s%s", the_sql_server.scheme,
                      situation->host, port, option, mode, names_authority ? authority : ""),
                 NULL);
    onelock_error error;
    onelock_jobs_count(store, "t", ignore_counts, NULL, &error);
    close_store(store);
    shutdown(recorder.listener, SHUT_RD);
    pthread_join(thread, NULL);
    close(recorder.listener);
    if (login_in(&recorder) != expected ||
        error.status != (expected == REFUSED ? ONELOCK_DENIED : ONELOCK_OK)) {
        STOP("%s with %s: login %d, and %s: %s", mode, situation->name, login_in(&recorder),
             onelock_status_name(error.status), error.message);
    }
}

CASE(each_tls_mode_verifies_what_it_asks_for_before_the_login, 0)
{
    static const situation situations[] = {
        {"a good certificate", "localhost", "ca.crt", false},
        {"no TLS", "localhost", "ca.crt", true},
        {"an unrelated authority", "localhost", "stranger.crt", false},
        {"an unrelated authority, by address", FIRST_ADDRESS, "stranger.crt", false},
        {"a wrong name", "db.test", "ca.crt", false},
        {"a wrong name, by address", FIRST_ADDRESS, "ca.crt", false}};
    static const struct {
        const char *mysql;
        const char *postgres;
        bool names_authority;
        login logins[COUNT_OF(situations)];
    } modes[] = {
        {"disabled", "disable", false, {PLAIN, PLAIN, PLAIN, PLAIN, PLAIN, PLAIN}},
        {"preferred", "prefer", false, {ENCRYPTED, PLAIN, ENCRYPTED, ENCRYPTED, ENCRYPTED, ENCRYPTED}},
        {"required", "require", false, {ENCRYPTED, REFUSED, ENCRYPTED, ENCRYPTED, ENCRYPTED, ENCRYPTED}},
        {"required", "require", true, {ENCRYPTED, REFUSED, REFUSED, REFUSED, ENCRYPTED, ENCRYPTED}},
        {"verify_ca", "verify-ca", true, {ENCRYPTED, REFUSED, REFUSED, REFUSED, ENCRYPTED, ENCRYPTED}},
        {"verify_identity", "verify-full", true, {ENCRYPTED, REFUSED, REFUSED, REFUSED, REFUSED, REFUSED}},
        {"verify_identity", "verify-full", false, {REFUSED, REFUSED, REFUSED, REFUSED, REFUSED, REFUSED}},
    };
    add_text(open_store(""), "t", "");
    name_resolves_to("db.test", FIRST_ADDRESS);
    for (size_t m = 0; m < COUNT_OF(modes); m++) {
        for (size_t s = 0; s < COUNT_OF(situations); s++) {
            expect_login(modes[m].logins[s], by_dialect(modes[m].mysql, modes[m].postgres),
                         modes[m].names_authority, &situations[s]);
        }
    }
}

CASE(with_no_authority_named_those_of_the_system_are_trusted, MYSQL_DIALECT)
{
    setenv("SSL_CERT_FILE", tls_file("ca.crt").bytes, 1);
    onelock_status status =
        probe(open_url(url_as(ACCOUNT, "localhost", "ssl-mode=verify_identity").bytes, NULL), "key");
    unsetenv("SSL_CERT_FILE");
    EXPECT(ONELOCK_OK, status);
}

CASE(the_systems_authorities_are_refused_where_libpq_would_ignore_them, POSTGRES_DIALECT)
{
    if (PQlibVersion() >= 160000) {
        skip();
    }
    onelock_store *store;
    EXPECT_CAUSE(
        ONELOCK_UNSUPPORTED, "libpq 16",
        onelock_open(url_as(ACCOUNT, "localhost", "sslrootcert=system").bytes, NULL, &store, &error));
}
