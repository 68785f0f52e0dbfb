/* A connection's start and end. */
#include "base/error.h"
#include "base/private_fd.h"
#include "net/endpoint.h"
#include "stores/mysql/link.h"

#include <errmsg.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

/* The library runs each non-blocking call on a stack of its own, and its default is tight for TLS. */
static const size_t call_stack_size = (size_t)256 * 1024;

/* The library loads an authentication plugin when a server first asks for it, and of two connections that do
 * so at once, one is denied. So it runs the steps of one login at a time. This is not held while they wait.
 */
static pthread_mutex_t login_mutex = PTHREAD_MUTEX_INITIALIZER;

static void reset_login_mutex(void)
{
    pthread_mutex_init(&login_mutex, NULL);
}

static void start_library(void)
{
    /* It has the whole process ignore SIGPIPE. */
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    mysql_library_init(0, NULL, NULL);
    sigaction(SIGPIPE, &before, NULL);
    pthread_atfork(NULL, NULL, reset_login_mutex);
}

static _Thread_local nanos handshake_deadline; /* 0 unless this thread is logging in */

/* The library shakes hands for TLS in one step, and waits through this. */
static int await_handshake(my_socket fd, my_bool reading, int timeout)
{
    (void)timeout;
    if (!handshake_deadline) {
        return 0;
    }
    pthread_mutex_unlock(&login_mutex);
    int events = socket_wait(fd, reading ? POLLIN : POLLOUT, handshake_deadline);
    pthread_mutex_lock(&login_mutex);
    return events;
}

/* Once connected, the library makes its socket blocking, and TLS would then read past any deadline. It may go
 * on to TLS within that same step, which is what the timeout is for. */
static void keep_from_blocking(int fd)
{
    if (fd >= 0) {
        fcntl(fd, F_SETFL, O_NONBLOCK);
        setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 1}, sizeof(struct timeval));
    }
}

static bool set_options(MYSQL *mysql, const sql_target *target)
{
    unsigned protocol = target->address ? MYSQL_PROTOCOL_TCP : MYSQL_PROTOCOL_SOCKET;
    return !(mysql_options(mysql, MYSQL_OPT_NONBLOCK, &call_stack_size) |
             mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, await_handshake) |
             mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol) |
             mysql_options(mysql, MYSQL_OPT_RECONNECT, &(my_bool){0}) |
             mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0}) |
             mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4"));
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

static const char *host_name(const sql_target *target)
{
    return target->address ? target->host : "localhost";
}

static onelock_status log_in(mysql_link *link, const sql_settings *settings, const sql_target *target,
                             nanos deadline, onelock_error *error)
{
    /* The library has no option for an address beside a name. It connects to what this holds in the first
     * step, and reads it again after the server's greeting, as the name to verify. */
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%s", target->address ? target->address : host_name(target));
    MYSQL *connected = NULL;
    handshake_deadline = deadline;
    pthread_mutex_lock(&login_mutex);
    int awaits = mysql_real_connect_start(
        &connected, link->mysql, host, settings_get(settings, "user"), settings_get(settings, "password"),
        settings_get(settings, "database"), (unsigned)cell_number(target->port),
        target->address ? NULL : target->host, CLIENT_MULTI_STATEMENTS);
    int socket_failure = errno;
    pthread_mutex_unlock(&login_mutex);
    snprintf(host, sizeof host, "%s", host_name(target));
    link->link.fd = awaits || connected ? private_twin(mysql_get_socket(link->mysql)) : -1;
    int failure = (awaits || connected) && link->link.fd < 0 ? errno : 0;
    bool late = false;
    for (keep_from_blocking(link->link.fd); awaits; keep_from_blocking(link->link.fd)) {
        nanos limit = mysql_get_server_info(link->mysql) ? deadline : target->answer_by;
        int ready = late || failure ? 0 : link_await(link->link.fd, awaits, limit);
        late = !ready;
        pthread_mutex_lock(&login_mutex);
        awaits = mysql_real_connect_cont(&connected, link->mysql, ready ? ready : cut_short(link, 0));
        pthread_mutex_unlock(&login_mutex);
    }
    handshake_deadline = 0;
    if (failure) {
        return error_system(error, failure, "cannot connect");
    }
    if (late || (!connected && clock_now() >= deadline)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot connect: no answer in time");
    }
    if (!connected && mysql_errno(link->mysql) == CR_IPSOCK_ERROR) {
        return error_system(error, socket_failure, "cannot make a socket");
    }
    if (!connected) {
        link_failure(link->mysql, error);
        return error->status;
    }
    return ONELOCK_OK;
}

static onelock_status shake_hands(mysql_link *link, const sql_settings *settings, const sql_target *target,
                                  nanos deadline, onelock_error *error)
{
    tls_check check;
    onelock_status status = tls_configure(link->mysql, settings, host_name(target), &check, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    status = log_in(link, settings, target, deadline, error);
    if (check.refusal) {
        return error_set(error, ONELOCK_DENIED, "the server's certificate is not trusted: %s", check.refusal);
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    link->link.announced_id = (int64_t)mysql_thread_id(link->mysql);
    link->flavor = flavor_of(mysql_get_server_info(link->mysql));
    link->link.encrypted = mysql_get_ssl_cipher(link->mysql) != NULL;
    /* In case a later version of the library falls back to plain text after all. */
    if (!link->link.encrypted && tls_mode_of(settings) >= TLS_REQUIRED) {
        return error_set(error, ONELOCK_DENIED, "the URL asks for TLS, and the server does not offer it");
    }
    return ONELOCK_OK;
}

static onelock_status link_connect(const sql_settings *settings, const sql_target *target, nanos deadline,
                                   sql_link **out, onelock_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    mysql_link *link = calloc(1, sizeof *link);
    MYSQL *mysql = link ? mysql_init(NULL) : NULL;
    if (!mysql || !set_options(mysql, target)) {
        mysql_close(mysql);
        free(link);
        return error_no_memory(error);
    }
    link->link.fd = -1;
    link->mysql = mysql;
    tls_guard guard;
    tls_guard_begin(&guard);
    onelock_status status = shake_hands(link, settings, target, deadline, error);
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
