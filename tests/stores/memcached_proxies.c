/* Proxies and load balancers, simulated by a fake server that has no items. */
#include "harness/checkup.h"
#include "harness/runner.h"

#include <poll.h>
#include <sys/socket.h>

enum {
    CLIENTS_MAX = 16
};

typedef struct fake_proxy {
    const char *stats; /* the reply to `stats`; NULL for that of a real server */
    int server_count;  /* new connections go to these servers in turn */
    bool answers_once; /* and then closes the connection, so that the next request needs a new one */
    int listener;
    int port;
    pthread_t thread;
} fake_proxy;

/* False when the connection is to be closed. */
static bool answer(const fake_proxy *proxy, int fd, int server)
{
    char request[1024] = "";
    bool stays_open = recv(fd, request, sizeof request - 1, 0) > 0;
    char *rest;
    for (const char *line = strtok_r(request, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        const char *own =
            TEXT("STAT pid %d\r\nSTAT time 1800000000\r\nSTAT uptime 60\r\nEND\r\n", server + 1);
        bool is_get = strncmp(line, "mg ", 3) == 0;
        const char *reply = strcmp(line, "stats") == 0 ? (proxy->stats ? proxy->stats : own)
                            : is_get                   ? "EN\r\n"
                                                       : "ERROR\r\n";
        send(fd, reply, strlen(reply), MSG_NOSIGNAL);
        stays_open &= !(is_get && proxy->answers_once);
    }
    return stays_open;
}

static void *serve(void *data)
{
    const fake_proxy *proxy = data;
    struct pollfd fds[1 + CLIENTS_MAX] = {{proxy->listener, POLLIN, 0}};
    size_t count = 1;
    while (count < COUNT_OF(fds) && poll(fds, count, TEST_TIMEOUT_MS) > 0 && !(fds[0].revents & POLLHUP)) {
        for (size_t i = 1; i < count; i++) {
            if (fds[i].revents && !answer(proxy, fds[i].fd, (int)i % proxy->server_count)) {
                close(fds[i].fd);
                fds[i].fd = -1;
            }
        }
        if (fds[0].revents) {
            fds[count++] = (struct pollfd){accept4(proxy->listener, NULL, NULL, SOCK_CLOEXEC), POLLIN, 0};
        }
    }
    while (count > 1) {
        close(fds[--count].fd);
    }
    return NULL;
}

static fake_proxy proxy;

static text start_proxy(fake_proxy settings)
{
    proxy = settings;
    proxy.listener = listen_on_free_port(&proxy.port);
    REQUIRE(pthread_create(&proxy.thread, NULL, serve, &proxy) == 0);
    text url;
    format_text(&url, "memcached://localhost:%d", proxy.port);
    return url;
}

static void stop_proxy(void)
{
    shutdown(proxy.listener, SHUT_RDWR);
    pthread_join(proxy.thread, NULL);
    close(proxy.listener);
}

CASE(a_server_that_gives_no_statistics_is_refused_with_that_cause, 0)
{
    const char *replies[] = {"ERROR\r\n", "CLIENT_ERROR access denied\r\n",
                             "SERVER_ERROR Command not supported\r\n", "END\r\n",
                             "STAT version 1\r\nEND\r\n"};
    for (size_t i = 0; i < COUNT_OF(replies); i++) {
        expect_try_error(ONELOCK_UNSUPPORTED, "in reply to stats",
                         start_proxy((fake_proxy){replies[i], .server_count = 1}).bytes);
        stop_proxy();
    }
}

CASE(a_checkup_names_the_address_and_a_proxy_and_says_what_it_could_not_check, 0)
{
    const char *stats = "STAT time 1800000000\r\nSTAT uptime 60\r\nSTAT proxy_conn_requests 1\r\nEND\r\n";
    findings found = findings_of(start_proxy((fake_proxy){stats, .server_count = 1}).bytes);
    stop_proxy();
    assert_sole_warning(found, "is a proxy");
    assert_contains(found.unchecked, "evicts locks");
    assert_contains(found.identity, TEXT("address=127.0.0.1:%d\n", proxy.port));
}

CASE(a_url_that_leads_to_two_servers_is_warned_of_and_refused, 0)
{
    assert_sole_warning(findings_of(start_proxy((fake_proxy){.server_count = 2}).bytes),
                        "more than one server");
    stop_proxy();
    onelock_store *store =
        open_url(start_proxy((fake_proxy){.server_count = 2, .answers_once = true}).bytes, NULL);
    onelock_error errors[3];
    for (size_t i = 0; i < COUNT_OF(errors); i++) {
        onelock_report *report;
        onelock_inspect(store, "key", &report, &errors[i]);
    }
    stop_proxy();
    assert_int_equal(errors[2].status, ONELOCK_INVALID);
    assert_contains(errors[2].message, "more than one server");
}
