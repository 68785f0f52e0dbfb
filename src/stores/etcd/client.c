#include "stores/etcd/client.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A change of roles makes every auth token invalid, even a token that is new. */
enum {
    LOGINS_MAX = 2
};

/* One rpc while it is under way. */
typedef struct rpc_state {
    client *client;
    rpc rpc;
    rpc_context *context;
    size_t member; /* the one that is being tried */
    grpc_call call;
    void *reply;
} rpc_state;

/* 0, or the errno value that says why the process can open no more descriptors. */
static int descriptor_shortage(void)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    if (fd < 0) {
        return errno == EMFILE || errno == ENFILE ? errno : 0;
    }
    close(fd);
    return 0;
}

static onelock_status open_connection(void *settings, pool_request *request, onelock_error *error)
{
    rpc_state *state = request->data;
    grpc_connection *connection = NULL;
    onelock_status status =
        grpc_connection_open(settings, state->member, request->deadline, &connection, error);
    request->connection = connection;
    /* If descriptors have run out, the request waits for an open connection. Otherwise it tries the next
     * member. */
    int shortage = status == ONELOCK_OK ? 0 : descriptor_shortage();
    request->fail_at_once = !shortage;
    state->context->cause = shortage ? CAUSE_OTHER : CAUSE_UNKNOWN;
    return shortage ? error_system(error, shortage, "cannot connect") : status;
}

static connection_state check_connection(void *settings, pool_request *request)
{
    (void)settings;
    return grpc_connection_is_usable(request->connection) ? CONNECTION_READY : CONNECTION_BROKEN;
}

onelock_status etcd_client_open(client *client, const url *url, const char *password, onelock_error *error)
{
    static const connection_pool_config config = {.max_requests = 16,
                                                  .max_urgent = 4,
                                                  .open_backoff = 100 * MILLISECOND,
                                                  .open = open_connection,
                                                  .check = check_connection,
                                                  .close = grpc_connection_close};
    *client = (struct client){.mutex = PTHREAD_MUTEX_INITIALIZER};
    onelock_status status = etcd_settings_read(&client->settings, url, password, error);
    for (size_t i = 0; i < client->settings.member_count; i++) {
        pool_init(&client->pools[i], &config, &client->settings);
    }
    return status;
}

void etcd_client_close(client *client)
{
    for (size_t i = 0; i < client->settings.member_count; i++) {
        pool_close(&client->pools[i]);
    }
    free(client->auth_token);
    etcd_settings_free(&client->settings);
}

void reply_free(void *reply)
{
    if (reply) {
        protobuf_c_message_free_unpacked(reply, NULL);
    }
}

bool client_copy_auth_token(client *client, char **auth_token)
{
    pthread_mutex_lock(&client->mutex);
    *auth_token = client->auth_token ? strdup(client->auth_token) : NULL;
    bool copied = *auth_token || !client->auth_token;
    pthread_mutex_unlock(&client->mutex);
    return copied;
}

static onelock_status unpack_reply(grpc_call *call, ProtobufCBinaryData message, onelock_error *error)
{
    rpc_state *state = CONTAINER_OF(call, rpc_state, call);
    reply_free(state->reply);
    state->reply = protobuf_c_message_unpack(state->rpc.reply_type, NULL, message.len, message.data);
    return state->reply ? ONELOCK_OK
                        : error_set(error, ONELOCK_UNAVAILABLE, "the reply is damaged, or memory ran out");
}

static onelock_status check_reply(rpc_state *state, onelock_error *error)
{
    const grpc_call *call = &state->call;
    if (call->code == GRPC_OK && state->reply) {
        if (state->rpc.member || members_accept_reply(state->client, state->member, state->reply)) {
            return ONELOCK_OK;
        }
        state->context->cause = CAUSE_THIS_MEMBER;
        return error_set(
            error, ONELOCK_UNAVAILABLE,
            "this member is in another cluster than the members that have failed: name the members "
            "of one cluster only");
    }
    error_class kind = classify_error(call->code, call->error_message);
    state->context->cause = kind.cause;
    /* A member replies on a stream that the client has half-closed. The proxy ends it without a reply. */
    if (state->rpc.is_stream && !call->cancel_after_reply &&
        (call->code == GRPC_OK || strstr(call->error_message, "context canceled"))) {
        state->client->behind_proxy = true;
        state->context->cause = CAUSE_OTHER;
    }
    return error_set(error, kind.status, "%s%s",
                     *call->error_message ? call->error_message : "the reply is empty", kind.advice);
}

static onelock_status call_member(rpc_state *state, nanos connect_deadline, onelock_error *error)
{
    connection_pool *pool = &state->client->pools[state->member];
    pool_request request = {state->context->urgent, connect_deadline, .data = state};
    state->context->cause = CAUSE_UNKNOWN;
    state->call.sent = false;
    onelock_status status;
    do {
        status = pool_borrow(pool, &request, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        state->context->cause = CAUSE_UNKNOWN;
        status = grpc_call_run(request.connection, &state->call, error);
        bool keep = status == ONELOCK_OK && state->member == state->client->member;
        pool_return(pool, &request, keep ? CONNECTION_READY : CONNECTION_BROKEN);
    } while (status != ONELOCK_OK && state->call.refused && !request.is_new);
    return status == ONELOCK_OK ? check_reply(state, error) : status;
}

/* Returns the next member, and makes it current unless another request has failed over already. */
static size_t fail_over(client *client, size_t member)
{
    size_t next = (member + 1) % client->settings.member_count;
    if (next != member && atomic_compare_exchange_strong(&client->member, &(size_t){member}, next)) {
        pool_close_idle(&client->pools[member]);
    }
    return next;
}

/* Tries each member once, from the current one on. A write that may have been applied is not repeated. */
static void call_cluster(rpc_state *state)
{
    client *client = state->client;
    rpc_context *context = state->context;
    size_t count = client->settings.member_count;
    state->member = state->rpc.member ? *state->rpc.member : client->member;
    for (size_t left = state->rpc.member ? 1 : count;; left--) {
        /* A silent member must leave time for the next. */
        nanos now = clock_now();
        nanos member_deadline = left > 1 ? now + (context->deadline - now) / 2 : context->deadline;
        state->call.deadline = state->rpc.writes ? context->deadline : member_deadline;
        onelock_error why;
        onelock_status status = call_member(state, member_deadline, &why);
        error_cause cause = context->cause;
        bool fails_everywhere = cause != CAUSE_UNKNOWN && cause != CAUSE_THIS_MEMBER;
        client->reachable = status == ONELOCK_OK || fails_everywhere;
        if (status == ONELOCK_OK) {
            context->maybe_applied |= state->rpc.writes;
            return;
        }
        reply_free(state->reply);
        state->reply = NULL;
        error_format(context->error, status, 0, "%s%s%s",
                     count > 1 ? client->settings.members[state->member].address : "", count > 1 ? ": " : "",
                     why.message);
        bool may_have_written =
            state->rpc.writes && state->call.sent && (cause == CAUSE_UNKNOWN || cause == CAUSE_NO_SPACE);
        context->maybe_applied |= may_have_written;
        if (fails_everywhere) {
            return;
        }
        state->member = fail_over(client, state->member);
        if (may_have_written || left == 1 || clock_now() >= context->deadline) {
            return;
        }
    }
}

/* Returns as client_call does. */
static void *send_rpc(client *client, rpc rpc, const char *auth_token, rpc_context *context)
{
    buffer frames = {0};
    context->cause = CAUSE_UNKNOWN;
    if (!frame_append(&frames, rpc.request)) {
        (void)error_no_memory(context->error);
        return NULL;
    }
    rpc_state state = {
        client, rpc, context,
        .call = {rpc.method, &frames, auth_token, .wakeup_fd = -1, .on_message = unpack_reply}};
    state.call.cancel_after_reply = rpc.is_stream && client->behind_proxy;
    call_cluster(&state);
    if (rpc.reply_type == &pb__login_reply__descriptor) {
        explicit_bzero(frames.bytes, frames.size);
    }
    buffer_free(&frames);
    return state.reply;
}

static bool log_in(client *client, const size_t *member, rpc_context *context)
{
    Pb__Login login = PB__LOGIN__INIT;
    login.name = client->settings.user;
    login.password = client->settings.password;
    rpc rpc = {"Auth/Authenticate", &login.base, &pb__login_reply__descriptor, .member = member};
    Pb__LoginReply *reply = send_rpc(client, rpc, NULL, context);
    if (!reply && context->cause != CAUSE_LOGINS_DISABLED) {
        return false;
    }
    /* The auth token is sent in a header, which cannot have a line break. */
    size_t length = reply ? strcspn(reply->token, "\r\n") : 0;
    char *auth_token = length ? strndup(reply->token, length) : NULL;
    reply_free(reply);
    if (length && !auth_token) {
        (void)error_no_memory(context->error);
        return false;
    }
    pthread_mutex_lock(&client->mutex);
    free(client->auth_token);
    client->auth_token = auth_token;
    pthread_mutex_unlock(&client->mutex);
    client->logged_in = true;
    return true;
}

void *client_call_unchecked(client *client, rpc rpc, rpc_context *context)
{
    bool must_log_in = client->settings.user && !client->logged_in;
    context->cause = CAUSE_UNKNOWN;
    for (int logins = 0; !must_log_in || log_in(client, rpc.member, context); logins++) {
        char *auth_token;
        if (!client_copy_auth_token(client, &auth_token)) {
            (void)error_no_memory(context->error);
            break;
        }
        void *reply = send_rpc(client, rpc, auth_token, context);
        free(auth_token);
        must_log_in = client->settings.user && context->cause == CAUSE_NEEDS_LOGIN;
        if (!must_log_in || logins == LOGINS_MAX) {
            return reply;
        }
    }
    return NULL;
}

void *client_call(client *client, rpc rpc, rpc_context *context)
{
    bool must_check = client->settings.member_count > 1 && !client->members_checked;
    return !must_check || members_check(client, context) == ONELOCK_OK
               ? client_call_unchecked(client, rpc, context)
               : NULL;
}
