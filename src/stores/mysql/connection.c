/* Opening and closing a connection. */
#include "stores/mysql/connection.h"
#include "base/private_fd.h"

#include <errmsg.h>
#include <fcntl.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/socket.h>

/* The library runs each non-blocking call on a stack of its own, and its default is too small for TLS. */
static const size_t call_stack_size = (size_t)256 * 1024;

/* The library loads an authentication plugin when a server first asks for it, and of two connections that do
 * so at once, one is denied. So only one login runs a step at a time. The mutex is not held while a login
 * waits. */
static pthread_mutex_t login_mutex = PTHREAD_MUTEX_INITIALIZER;

static void reset_login_mutex(void)
{
    pthread_mutex_init(&login_mutex, NULL);
}

static void start_library(void)
{
    /* mysql_library_init makes the whole process ignore SIGPIPE. */
    struct sigaction before;
    sigaction(SIGPIPE, NULL, &before);
    mysql_library_init(0, NULL, NULL);
    sigaction(SIGPIPE, &before, NULL);
    pthread_atfork(NULL, NULL, reset_login_mutex);
}

static _Thread_local nanos handshake_deadline; /* 0 unless this thread is logging in */

/* The library does the whole TLS handshake in one step, and calls this to wait. */
static int wait_in_handshake(my_socket fd, my_bool reading, int timeout)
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

/* Once connected, the library makes its socket blocking, and TLS would then read past any deadline. The
 * library may start TLS within that same step, before this runs again. The receive timeout covers that
 * case. */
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
             mysql_optionsv(mysql, MARIADB_OPT_IO_WAIT, wait_in_handshake) |
             mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol) |
             mysql_options(mysql, MYSQL_OPT_RECONNECT, &(my_bool){0}) |
             mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &(unsigned){0}) |
             mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4"));
}

/* Makes the library's call fail at its next step. */
static int abort_call(const mysql_connection *connection, int waits_for)
{
    shutdown(connection->base.fd >= 0 ? connection->base.fd : mysql_get_socket(connection->mysql), SHUT_RDWR);
    return waits_for | MYSQL_WAIT_TIMEOUT;
}

static void close_connection(sql_connection *base)
{
    mysql_connection *connection = (mysql_connection *)base;
    if (!connection->mysql) {
        return;
    }
    signal_guard guard;
    tls_guard_begin(&guard);
    /* A call that is under way must run to its end. After the abort it ends at once. */
    if (connection->waits_for) {
        abort_call(connection, 0);
        onelock_error ignored;
        run_query(base, NULL, NEVER, &ignored);
    }
    for (int waits_for = mysql_close_start(connection->mysql); waits_for;) {
        waits_for = mysql_close_cont(connection->mysql, abort_call(connection, waits_for));
    }
    signal_guard_end(&guard);
    buffer_free(&connection->text);
}

static const char *host_name(const sql_target *target)
{
    return target->address ? target->host : "localhost";
}

static onelock_status log_in(mysql_connection *connection, const sql_settings *settings,
                             const sql_target *target, nanos deadline, onelock_error *error)
{
    /* The library cannot be given both an address and a name. It connects to `host` in the first step, and
     * reads `host` again after the server's greeting, as the name to verify. */
    char host[NI_MAXHOST];
    snprintf(host, sizeof host, "%s", target->address ? target->address : host_name(target));
    MYSQL *connected = NULL;
    handshake_deadline = deadline;
    pthread_mutex_lock(&login_mutex);
    int waits_for = mysql_real_connect_start(
        &connected, connection->mysql, host, settings_get(settings, "user"),
        settings_get(settings, "password"), settings_get(settings, "database"),
        (unsigned)cell_number(target->port), target->address ? NULL : target->host, CLIENT_MULTI_STATEMENTS);
    int socket_failure = errno;
    pthread_mutex_unlock(&login_mutex);
    snprintf(host, sizeof host, "%s", host_name(target));
    connection->base.fd = waits_for || connected ? private_dup(mysql_get_socket(connection->mysql)) : -1;
    int failure = (waits_for || connected) && connection->base.fd < 0 ? errno : 0;
    bool late = false;
    for (keep_from_blocking(connection->base.fd); waits_for; keep_from_blocking(connection->base.fd)) {
        nanos limit = mysql_get_server_info(connection->mysql) ? deadline : target->first_reply_by;
        int ready = late || failure ? 0 : wait_for_socket(connection->base.fd, waits_for, limit);
        late = !ready;
        pthread_mutex_lock(&login_mutex);
        waits_for =
            mysql_real_connect_cont(&connected, connection->mysql, ready ? ready : abort_call(connection, 0));
        pthread_mutex_unlock(&login_mutex);
    }
    handshake_deadline = 0;
    if (failure) {
        return error_system(error, failure, "cannot connect");
    }
    if (late || (!connected && clock_now() >= deadline)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "cannot connect: no answer in time");
    }
    if (!connected && mysql_errno(connection->mysql) == CR_IPSOCK_ERROR) {
        return error_system(error, socket_failure, "cannot make a socket");
    }
    if (!connected) {
        describe_last_error(connection->mysql, error);
        return error->status;
    }
    return ONELOCK_OK;
}

static onelock_status connect_and_verify(mysql_connection *connection, const sql_settings *settings,
                                         const sql_target *target, nanos deadline, onelock_error *error)
{
    tls_check check;
    onelock_status status = tls_configure(connection->mysql, settings, host_name(target), &check, error);
    if (status != ONELOCK_OK) {
        return status;
    }
    status = log_in(connection, settings, target, deadline, error);
    if (check.failure) {
        return error_set(error, ONELOCK_DENIED, "the server's certificate is not trusted: %s", check.failure);
    }
    if (status != ONELOCK_OK) {
        return status;
    }
    connection->base.handshake_id = (int64_t)mysql_thread_id(connection->mysql);
    connection->flavor = flavor_of(mysql_get_server_info(connection->mysql));
    connection->base.encrypted = mysql_get_ssl_cipher(connection->mysql) != NULL;
    /* In case a later version of the library falls back to plain text after all. */
    if (!connection->base.encrypted && tls_mode_of(settings) >= TLS_REQUIRED) {
        return error_set(error, ONELOCK_DENIED, "the URL asks for TLS, and the server does not offer it");
    }
    return ONELOCK_OK;
}

static onelock_status open_connection(sql_connection *base, const sql_settings *settings,
                                      const sql_target *target, nanos deadline, onelock_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    MYSQL *mysql = mysql_init(NULL);
    if (!mysql || !set_options(mysql, target)) {
        mysql_close(mysql);
        return error_no_memory(error);
    }
    mysql_connection *connection = (mysql_connection *)base;
    connection->mysql = mysql;
    signal_guard guard;
    tls_guard_begin(&guard);
    onelock_status status = connect_and_verify(connection, settings, target, deadline, error);
    signal_guard_end(&guard);
    return status;
}

const sql_dialect the_dialect = {
    .kind = DATABASE_MYSQL,
    .connection_size = sizeof(mysql_connection),
    .native_lease_max = 365 * DAY,
    .native_needs = "a server that runs without --sysdate-is-now",
    .read_settings = read_settings,
    .connect = open_connection,
    .close = close_connection,
    .run = run_query,
};
