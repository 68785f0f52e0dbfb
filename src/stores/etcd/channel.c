#include "stores/etcd/channel.h"

#include "base/error.h"
#include "base/private_fd.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct channel {
    const settings *settings;
    size_t member;
    int fd; /* until libcurl takes it */
    CURLM *multi;
    CURL *easy;
    struct curl_slist *route;
    char curl_message[CURL_ERROR_SIZE];

    /* Of the transfer that is under way. */
    transfer *transfer;
    buffer inbox;
    onelock_error refusal; /* why the reply was not taken */
};

static curl_socket_t give_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    (void)address;
    channel *channel = data;
    int fd = channel->fd;
    channel->fd = -1;
    channel->transfer->stale = fd < 0 && !channel->transfer->sent;
    return fd < 0 ? CURL_SOCKET_BAD : fd;
}

static int say_connected(void *data, curl_socket_t fd, curlsocktype purpose)
{
    (void)data;
    (void)fd;
    (void)purpose;
    return CURL_SOCKOPT_ALREADY_CONNECTED;
}

static int close_socket(void *data, curl_socket_t fd)
{
    (void)data;
    private_close(fd);
    return 0;
}

static int note_sending(void *data, char *peer, char *local, int peer_port, int local_port)
{
    (void)peer;
    (void)local;
    (void)peer_port;
    (void)local_port;
    ((channel *)data)->transfer->sent = true;
    return CURL_PREREQFUNC_OK;
}

static onelock_status deliver_frames(channel *channel, onelock_error *error)
{
    buffer *inbox = &channel->inbox;
    size_t used = 0;
    ProtobufCBinaryData message;
    frame_state state;
    while ((state = frame_parse(inbox->bytes + used, inbox->size - used, &message)) == FRAME_WHOLE) {
        onelock_status status = channel->transfer->receive(channel->transfer, message, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        used += FRAME_HEADER_SIZE + message.len;
    }
    if (state == FRAME_TOO_LARGE) {
        return error_set(error, ONELOCK_EXHAUSTED,
                         "a reply is over the limit of %d MiB: is other data kept under the key's name?",
                         MESSAGE_MIB_MAX);
    }
    if (state == FRAME_MALFORMED) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the reply is not gRPC: is this etcd's client port?");
    }
    inbox->size -= used;
    memmove(inbox->bytes, inbox->bytes + used, used ? inbox->size : 0);
    return ONELOCK_OK;
}

static size_t take_bytes(char *bytes, size_t one, size_t size, void *data)
{
    (void)one;
    channel *channel = data;
    onelock_status status = buffer_append(&channel->inbox, bytes, size)
                                ? deliver_frames(channel, &channel->refusal)
                                : error_no_memory(&channel->refusal);
    return status == ONELOCK_OK ? size : CURL_WRITEFUNC_ERROR;
}

#define SET(option, value) (curl_easy_setopt(channel->easy, CURLOPT_##option, value) == CURLE_OK)

static bool set_tls(channel *channel)
{
    const settings *settings = channel->settings;
    return SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           (!settings->ca_file || (SET(CAINFO, settings->ca_file) && SET(CAPATH, NULL))) &&
           SET(SSLCERT, settings->certificate_file) && SET(SSLKEY, settings->key_file) &&
           SET(KEYPASSWD, ""); /* or OpenSSL would ask at the terminal */
}

static bool set_up(channel *channel)
{
    channel->multi = curl_multi_init();
    channel->easy = curl_easy_init();
    /* The socket comes connected, so libcurl must not look the name up: it cannot give that up on time. */
    channel->route = curl_slist_append(NULL, "::127.0.0.1:");
    return channel->multi && channel->easy && channel->route && SET(CONNECT_TO, channel->route) &&
           SET(PROXY, "") && SET(NOSIGNAL, 1L) && SET(ERRORBUFFER, channel->curl_message) &&
           SET(HTTP_VERSION, (long)(channel->settings->tls ? CURL_HTTP_VERSION_2TLS
                                                           : CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE)) &&
           SET(OPENSOCKETFUNCTION, give_socket) && SET(OPENSOCKETDATA, channel) &&
           SET(SOCKOPTFUNCTION, say_connected) && SET(CLOSESOCKETFUNCTION, close_socket) &&
           SET(PREREQFUNCTION, note_sending) && SET(PREREQDATA, channel) && SET(WRITEFUNCTION, take_bytes) &&
           SET(WRITEDATA, channel) && (!channel->settings->tls || set_tls(channel));
}

static void start_libcurl(void)
{
    /* After a failure here, curl_easy_init fails too. */
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

onelock_status channel_open(const settings *settings, size_t member, nanos deadline, channel **opened,
                            onelock_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libcurl);
    if (!(curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_HTTP2)) {
        return error_set(error, ONELOCK_UNSUPPORTED, "this libcurl was built without HTTP/2");
    }
    channel *made = malloc(sizeof *made);
    if (!made) {
        return error_no_memory(error);
    }
    *made = (channel){settings, member, .fd = -1};
    onelock_status status = endpoint_connect(settings->members[member].endpoint, deadline, &made->fd, error);
    if (status == ONELOCK_OK && !set_up(made)) {
        status = error_set(error, ONELOCK_EXHAUSTED, "cannot set libcurl up: out of memory or descriptors");
    }
    if (status != ONELOCK_OK) {
        channel_close(made);
        return status;
    }
    *opened = made;
    return ONELOCK_OK;
}

void channel_close(channel *channel)
{
    if (channel) {
        curl_easy_cleanup(channel->easy);
        curl_multi_cleanup(channel->multi);
        curl_slist_free_all(channel->route);
        private_close(channel->fd);
        free(channel);
    }
}

size_t channel_member(const channel *channel)
{
    return channel->member;
}

/* NULL when out of memory. */
static struct curl_slist *make_headers(const char *token)
{
    char *login = NULL;
    if (token && asprintf(&login, "token: %s", token) < 0) {
        return NULL;
    }
    /* With hasleader, a member that is cut off says so at once. */
    const char *lines[] = {
        "content-type: application/grpc", "te: trailers", "hasleader: true", "accept:", login, NULL};
    struct curl_slist *headers = NULL;
    for (const char **line = lines; *line; line++) {
        struct curl_slist *longer = curl_slist_append(headers, *line);
        if (!longer) {
            curl_slist_free_all(headers);
            headers = NULL;
            break;
        }
        headers = longer;
    }
    free(login);
    return headers;
}

static CURLcode await_end(channel *channel, transfer *transfer)
{
    for (int running; curl_multi_perform(channel->multi, &running) == CURLM_OK;) {
        if (!running) {
            const CURLMsg *end = curl_multi_info_read(channel->multi, &running);
            return end ? end->data.result : CURLE_RECV_ERROR;
        }
        if (clock_now() >= transfer->deadline) {
            return CURLE_OPERATION_TIMEDOUT;
        }
        struct curl_waitfd interrupt = {transfer->interrupt, CURL_WAIT_POLLIN, 0};
        if (curl_multi_poll(channel->multi, &interrupt, transfer->interrupt >= 0,
                            poll_ms_until(transfer->deadline), NULL) != CURLM_OK) {
            break;
        }
        if (interrupt.revents) {
            transfer->interrupted = true;
            return CURLE_OK;
        }
    }
    return CURLE_OUT_OF_MEMORY;
}

static const char *header_named(const channel *channel, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(channel->easy, name, 0, CURLH_HEADER | CURLH_TRAILER, -1, &header) == CURLHE_OK
               ? header->value
               : NULL;
}

static onelock_status read_code(const channel *channel, transfer *transfer, onelock_error *error)
{
    const char *text = header_named(channel, "grpc-status");
    long code;
    if (!text || !url_number(text, GRPC_UNAUTHENTICATED, &code)) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the reply is cut short, or is not gRPC");
    }
    transfer->code = (grpc_code)code;
    text = code == GRPC_OK ? NULL : header_named(channel, "grpc-message");
    snprintf(transfer->complaint, sizeof transfer->complaint, "%s", text ? text : "");
    return ONELOCK_OK;
}

static onelock_status explain(const channel *channel, CURLcode code, bool is_new, onelock_error *error)
{
    const char *why = *channel->curl_message ? channel->curl_message : curl_easy_strerror(code);
    switch (code) {
    case CURLE_OUT_OF_MEMORY:
        return error_no_memory(error);
    case CURLE_OPERATION_TIMEDOUT:
        return error_set(error, ONELOCK_UNAVAILABLE, "no answer in time");
    case CURLE_COULDNT_CONNECT:
        return error_set(error, ONELOCK_UNAVAILABLE, "the connection was closed");
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_set(error, ONELOCK_DENIED, "the server's certificate is not trusted: %s", why);
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_BAD_FUNCTION_ARGUMENT:
        return error_set(error, ONELOCK_INVALID, "cannot use the URL's cacert, cert or key: %s", why);
    case CURLE_URL_MALFORMAT:
        return error_set(error, ONELOCK_INVALID, "the host name is not valid: %s", why);
    default:
        break;
    }
    if (strstr(why, "alert") && (strstr(why, "certificate") || strstr(why, "unknown ca"))) {
        return error_set(error, ONELOCK_DENIED,
                         "the server wants a client certificate that it trusts, as cert= and key=: %s", why);
    }
    const char *hint = channel->settings->tls ? " (does the server use TLS, or want a client certificate?)"
                                              : " (if the server uses TLS, write etcds://)";
    return error_set(error, ONELOCK_UNAVAILABLE, "%s%s", why, is_new ? hint : "");
}

static CURLcode perform(channel *channel, transfer *transfer)
{
    char url[ADDRESS_SIZE + 80];
    snprintf(url, sizeof url, "http%s://%s/etcdserverpb.%s", channel->settings->tls ? "s" : "",
             channel->settings->members[channel->member].address, transfer->method);
    struct curl_slist *headers = make_headers(transfer->token);
    CURLcode code = CURLE_OUT_OF_MEMORY;
    if (headers && SET(URL, url) && SET(HTTPHEADER, headers) &&
        SET(POSTFIELDSIZE, (long)transfer->frames->size) && SET(POSTFIELDS, transfer->frames->bytes) &&
        curl_multi_add_handle(channel->multi, channel->easy) == CURLM_OK) {
        code = await_end(channel, transfer);
        curl_multi_remove_handle(channel->multi, channel->easy);
    }
    curl_slist_free_all(headers);
    /* libcurl 7.88 breaks a connection that it reuses while it is still told to assume HTTP/2. */
    if (curl_version_info(CURLVERSION_NOW)->version_num < CURL_VERSION_BITS(8, 0, 0)) {
        (void)SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_2TLS);
    }
    return code;
}

onelock_status channel_run(channel *channel, transfer *transfer, onelock_error *error)
{
    bool is_new = channel->fd >= 0;
    channel->transfer = transfer;
    channel->curl_message[0] = '\0';
    error_clear(&channel->refusal);
    transfer->sent = transfer->stale = transfer->interrupted = false;
    transfer->code = GRPC_NO_ANSWER;
    CURLcode code = perform(channel, transfer);
    channel->transfer = NULL;
    buffer_free(&channel->inbox);
    if (channel->refusal.status != ONELOCK_OK) {
        return error_copy(error, &channel->refusal);
    }
    if (code != CURLE_OK) {
        return explain(channel, code, is_new, error);
    }
    return transfer->interrupted ? ONELOCK_OK : read_code(channel, transfer, error);
}
