/* A connection's start and end. */
#include "base/error.h"
#include "base/net.h"
#include "base/private_fd.h"
#include "stores/mysql/link.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>

/* From client_plugin.h, which needs headers that the library does not install. */
enum {
    AUTHENTICATION_PLUGIN = 2
};

/* The library runs each non-blocking call on a stack of its own, and its default is tight for TLS. */
static const size_t call_stack_size = (size_t)256 * 1024;

static void start_library(void)
{
    /* It has the whole process ignore SIGPIPE. */
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    mysql_library_init(0, NULL, NULL);
    sigaction(SIGPIPE, &before, NULL);

    /* MySQL's default. Of two connections that load it at once, one would fail. */
    MYSQL *mysql = mysql_init(NULL);
    if (mysql) {
        mysql_client_find_plugin(mysql, "caching_sha2_password", AUTHENTICATION_PLUGIN);
        mysql_close(mysql);
    }
}

static _Thread_local nanos handshake_deadline;

/* The library shakes hands for TLS in one step, and waits through this. */
static int await_handshake(my_socket fd, my_bool reading, int timeout)
{
    (void)timeout;
    return net_await(fd, reading ? POLLIN : POLLOUT, handshake_deadline);
}

/* Once connected, the library makes its socket blocking, and TLS would then read past any deadline. It may go
 * on to TLS within that same step, which is what the timeout is for. */
static void keep_from_blocking(int fd)
{
    fcntl(fd, F_SETFL, O_NONBLOCK);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 1}, sizeof(struct timeval));
}

static bool set_options(MYSQL *mysql, const sql_settings *settings)
{
    tls_mode tls = tls_mode_of(settings);
    unsigned protocol = settings_get(settings, "socket") ? MYSQL_PROTOCOL_SOCKET : MYSQL_PROTOCOL_TCP;
    int failed = mysql_options(mysql, MYSQL_OPT_NONBLOCK, &call_stack_size) |
                 mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, await_handshake) |
                 mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol) |
                 mysql_options(mysql, MYSQL_OPT_RECONNECT, &(my_bool){0}) |
                 mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0}) |
                 mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4") |
                 mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &(my_bool){(my_bool)(tls != TLS_DISABLED)}) |
                 mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT,
                               &(my_bool){(my_bool)(tls == TLS_VERIFY_IDENTITY)});
    static const struct {
        const char *name;
        enum mysql_option option;
    } files[] = {{"ssl-ca", MYSQL_OPT_SSL_CA},
                 {"ssl-capath", MYSQL_OPT_SSL_CAPATH},
                 {"ssl-cert", MYSQL_OPT_SSL_CERT},
                 {"ssl-key", MYSQL_OPT_SSL_KEY}};
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const char *path = settings_get(settings, files[i].name);
        failed |= path ? mysql_options(mysql, files[i].option, path) : 0;
    }
    return !failed;
}

/* Makes the library's call fail at its next step. */
static int cut_short(const mysql_link *link, int awaits)
{
    shutdown(link->link.fd >= 0 ? link->link.fd : mysql_get_socket(link->mysql), SHUT_RDWR);
    return awaits | MYSQL_WAIT_TIMEOUT;
}

static void link_close(sql_link *base)
{
    mysql_link *link = (mysql_link *)base;
    tls_guard guard;
    tls_guard_begin(&guard);
    /* A call that is under way must run to its end, which comes at once. */
    if (link->awaits) {
        cut_short(link, 0);
        onelock_error ignored;
        link_exchange(base, NULL, NEVER, &ignored);
    }
    for (int awaits = mysql_close_start(link->mysql); awaits;) {
        awaits = mysql_close_cont(link->mysql, cut_short(link, awaits));
    }
    tls_guard_end(&guard);
    if (base->fd >= 0) {
        shutdown(base->fd, SHUT_RDWR);
    }
    private_close(base->fd);
    free(link->text);
    free(link);
}

static onelock_status shake_hands(mysql_link *link, const sql_settings *settings, nanos deadline,
                                  onelock_error *error)
{
    const char *port = settings_get(settings, "port");
    MYSQL *connected = NULL;
    handshake_deadline = deadline;
    int awaits = mysql_real_connect_start(
        &connected, link->mysql, settings_get(settings, "host"), settings_get(settings, "user"),
        settings_get(settings, "password"), settings_get(settings, "database"),
        port ? (unsigned)cell_number(port) : 0, settings_get(settings, "socket"), CLIENT_MULTI_STATEMENTS);
    bool late = false;
    for (;;) {
        /* At each step, because the library makes a new socket for each of a host's addresses. */
        private_close(link->link.fd);
        link->link.fd = awaits || connected ? private_twin(mysql_get_socket(link->mysql)) : -1;
        if (link->link.fd >= 0) {
            keep_from_blocking(link->link.fd);
        }
        if (!awaits) {
            break;
        }
        int ready = late ? 0 : link_await(mysql_get_socket(link->mysql), awaits, deadline);
        late = !ready;
        awaits = mysql_real_connect_cont(&connected, link->mysql, late ? cut_short(link, 0) : ready);
    }
    if (late || (!connected && clock_now() >= deadline)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot connect: no answer in time");
    }
    if (!connected) {
        link_failure(link->mysql, error);
        return error->status;
    }
    if (link->link.fd < 0) {
        return error_system(error, errno, "cannot connect");
    }
    link->link.announced_id = (int64_t)mysql_thread_id(link->mysql);
    link->flavor = flavor_of(mysql_get_server_info(link->mysql));
    link->encrypted = mysql_get_ssl_cipher(link->mysql) != NULL;
    /* The library falls back to plain text unless it is to verify the host name. */
    if (!link->encrypted && tls_mode_of(settings) >= TLS_REQUIRED) {
        return error_set(error, ONELOCK_DENIED, "the URL asks for TLS, and the server does not offer it");
    }
    return ONELOCK_OK;
}

static onelock_status link_connect(const sql_settings *settings, nanos deadline, sql_link **out,
                                   onelock_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    mysql_link *link = calloc(1, sizeof *link);
    MYSQL *mysql = link ? mysql_init(NULL) : NULL;
    if (!mysql || !set_options(mysql, settings)) {
        mysql_close(mysql);
        free(link);
        return error_no_memory(error);
    }
    link->link.fd = -1;
    link->mysql = mysql;
    tls_guard guard;
    tls_guard_begin(&guard);
    onelock_status status = shake_hands(link, settings, deadline, error);
    tls_guard_end(&guard);
    if (status != ONELOCK_OK) {
        link_close(&link->link);
        return status;
    }
    *out = &link->link;
    return ONELOCK_OK;
}

const sql_dialect the_dialect = {
    .kind = DATABASE_MYSQL,
    .native_lease_max = 365 * DAY,
    .native_needs = "a server that runs without --sysdate-is-now",
    .configure = link_configure,
    .connect = link_connect,
    .close = link_close,
    .exchange = link_exchange,
    .exchange_through = exchange_through,
};
