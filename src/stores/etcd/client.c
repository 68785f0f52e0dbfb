#include "stores/etcd/client.h"

#include "base/error.h"
#include "base/thread.h"

#include <rpc.pb-c.h>
#include <stdlib.h>
#include <string.h>

/* A login that another thread has just made may be outdated by a change of roles, and so may one's own. */
enum {
    LOGINS_MAX = 2
};

onelock_status etcd_client_open(client *client, const url *url, const char *password, onelock_error *error)
{
    *client = (struct client){.mutex = PTHREAD_MUTEX_INITIALIZER, .returned = PTHREAD_COND_INITIALIZER};
    return settings_read(&client->settings, url, password, error);
}

void etcd_client_close(client *client)
{
    while (client->idle_count > 0) {
        channel_close(client->idle[--client->idle_count]);
    }
    free(client->token);
    settings_free(&client->settings);
}

void reply_free(void *reply)
{
    if (reply) {
        protobuf_c_message_free_unpacked(reply, NULL);
    }
}

bool client_copy_token(client *client, char **token)
{
    pthread_mutex_lock(&client->mutex);
    bool has_one = client->token && *client->token;
    *token = has_one ? strdup(client->token) : NULL;
    pthread_mutex_unlock(&client->mutex);
    return *token || !has_one;
}

/* Takes a place in the pool, with the idle channel that was used last, if there is one. */
static bool borrow(client *client, const errand *errand, channel **channel)
{
    pthread_mutex_lock(&client->mutex);
    bool admitted;
    while (!(admitted = errand->urgent || client->lent < CHANNELS_MAX) &&
           wait_until(&client->returned, &client->mutex, errand->deadline)) {
    }
    client->lent += admitted;
    *channel = admitted && client->idle_count > 0 ? client->idle[--client->idle_count] : NULL;
    pthread_mutex_unlock(&client->mutex);
    return admitted;
}

static void give_back(client *client, channel *channel)
{
    pthread_mutex_lock(&client->mutex);
    client->lent--;
    if (channel && client->idle_count < CHANNELS_MAX) {
        client->idle[client->idle_count++] = channel;
        channel = NULL;
    }
    pthread_cond_signal(&client->returned);
    pthread_mutex_unlock(&client->mutex);
    channel_close(channel);
}

typedef struct call {
    client *client;
    rpc rpc;
    errand *errand;
    channel *channel;
    transfer transfer;
    void *reply;
} call;

static onelock_status keep_reply(transfer *transfer, ProtobufCBinaryData message, onelock_error *error)
{
    call *call = CONTAINER_OF(transfer, struct call, transfer);
    reply_free(call->reply);
    call->reply = protobuf_c_message_unpack(call->rpc.reply_type, NULL, message.len, message.data);
    return call->reply ? ONELOCK_OK
                       : error_set(error, ONELOCK_UNAVAILABLE, "the reply is damaged, or memory ran out");
}

static bool was_told(const transfer *transfer, const char *words)
{
    return transfer->code > GRPC_OK && strstr(transfer->complaint, words);
}

/* These are not all told apart by their codes, and the codes differ between versions. */
static bool needs_login(const transfer *transfer)
{
    return transfer->code == GRPC_UNAUTHENTICATED || was_told(transfer, "invalid auth token") ||
           was_told(transfer, "user name is empty") || was_told(transfer, "revision of auth store is old") ||
           was_told(transfer, "revision in header is old");
}

static onelock_status status_of(const transfer *transfer)
{
    if (needs_login(transfer) || was_told(transfer, "authentication failed")) {
        return ONELOCK_DENIED;
    }
    switch (transfer->code) {
    case GRPC_PERMISSION_DENIED:
        return ONELOCK_DENIED;
    case GRPC_RESOURCE_EXHAUSTED:
        return was_told(transfer, "too many requests") ? ONELOCK_UNAVAILABLE : ONELOCK_EXHAUSTED;
    case GRPC_INVALID_ARGUMENT:
    case GRPC_OUT_OF_RANGE:
    case GRPC_UNIMPLEMENTED:
        return ONELOCK_UNSUPPORTED;
    default:
        return ONELOCK_UNAVAILABLE;
    }
}

static bool was_refused(const transfer *transfer)
{
    return transfer->code > GRPC_OK &&
           (status_of(transfer) != ONELOCK_UNAVAILABLE || transfer->code == GRPC_NOT_FOUND ||
            transfer->code == GRPC_FAILED_PRECONDITION);
}

static void drop_channel(call *call)
{
    channel_close(call->channel);
    call->channel = NULL;
}

static onelock_status ask_member(call *call, size_t member, nanos connect_by, onelock_error *error)
{
    transfer *transfer = &call->transfer;
    if (call->channel && channel_member(call->channel) != member) {
        drop_channel(call);
    }
    onelock_status status;
    bool reused;
    do {
        transfer->sent = false;
        transfer->code = GRPC_NO_ANSWER;
        reused = call->channel;
        status = reused ? ONELOCK_OK
                        : channel_open(&call->client->settings, member, connect_by, &call->channel, error);
        if (status == ONELOCK_OK) {
            status = channel_run(call->channel, transfer, error);
        }
        if (status != ONELOCK_OK) {
            drop_channel(call);
        }
    } while (reused && status != ONELOCK_OK && transfer->stale);
    if (status == ONELOCK_OK && (transfer->code != GRPC_OK || !call->reply)) {
        status = status_of(transfer);
        error_format(error, status, 0, "%s%s",
                     *transfer->complaint ? transfer->complaint : "the reply is empty",
                     was_told(transfer, "user name is empty") ? ": give a user and a password" : "");
    }
    return status;
}

/* Goes round the members once, from the one in use, for as long as that can do no harm. */
static onelock_status ask_cluster(call *call)
{
    client *client = call->client;
    errand *errand = call->errand;
    transfer *transfer = &call->transfer;
    size_t count = client->settings.member_count;
    size_t member = call->rpc.member ? *call->rpc.member : client->member;
    for (size_t left = call->rpc.member ? 1 : count;; left--, member = (member + 1) % count) {
        /* A silent member must leave time for the next. */
        nanos now = clock_now();
        nanos share = left > 1 ? now + (errand->deadline - now) / 2 : errand->deadline;
        transfer->deadline = call->rpc.writes ? errand->deadline : share;
        onelock_error why;
        onelock_status status = ask_member(call, member, share, &why);
        errand->code = transfer->code;
        client->answers = status == ONELOCK_OK;
        if (status == ONELOCK_OK) {
            errand->unsure |= call->rpc.writes;
            return ONELOCK_OK;
        }
        error_format(errand->error, status, 0, "%s%s%s",
                     count > 1 ? client->settings.members[member].address : "", count > 1 ? ": " : "",
                     why.message);
        if (was_refused(transfer)) {
            return status;
        }
        bool may_have_written = call->rpc.writes && transfer->sent && !was_told(transfer, "no leader");
        errand->unsure |= may_have_written;
        atomic_compare_exchange_strong(&client->member, &(size_t){member}, (member + 1) % count);
        if (may_have_written || left == 1 || clock_now() >= errand->deadline) {
            return status;
        }
    }
}

static onelock_status make_call(call *call, const char *token)
{
    buffer frames = {0};
    call->transfer = (transfer){call->rpc.method, &frames, token, .interrupt = -1, .receive = keep_reply};
    call->errand->code = GRPC_NO_ANSWER;
    onelock_status status;
    if (!frame_append(&frames, call->rpc.request)) {
        status = error_no_memory(call->errand->error);
    } else if (!borrow(call->client, call->errand, &call->channel)) {
        status = error_set(call->errand->error, ONELOCK_UNAVAILABLE,
                           "no answer in time on any of the handle's %d connections", CHANNELS_MAX);
    } else {
        status = ask_cluster(call);
        give_back(call->client, call->channel);
    }
    if (frames.bytes && call->rpc.reply_type == &pb__login_reply__descriptor) {
        explicit_bzero(frames.bytes, frames.size);
    }
    buffer_free(&frames);
    if (status != ONELOCK_OK) {
        reply_free(call->reply);
        call->reply = NULL;
    }
    return status;
}

static onelock_status log_in(client *client, errand *errand)
{
    Pb__Login login = PB__LOGIN__INIT;
    login.name = client->settings.user;
    login.password = client->settings.password;
    call call = {client,
                 {"Auth/Authenticate", &login.base, .reply_type = &pb__login_reply__descriptor},
                 .errand = errand};
    onelock_status status = make_call(&call, NULL);
    if (status != ONELOCK_OK && !was_told(&call.transfer, "authentication is not enabled")) {
        return status;
    }
    const char *given = call.reply ? ((const Pb__LoginReply *)call.reply)->token : "";
    /* It becomes a header's line. */
    char *token = strndup(given, strcspn(given, "\r\n"));
    reply_free(call.reply);
    if (!token) {
        return error_no_memory(errand->error);
    }
    pthread_mutex_lock(&client->mutex);
    free(client->token);
    client->token = token;
    pthread_mutex_unlock(&client->mutex);
    return ONELOCK_OK;
}

static bool has_logged_in(client *client)
{
    pthread_mutex_lock(&client->mutex);
    bool has = client->token;
    pthread_mutex_unlock(&client->mutex);
    return has;
}

void *client_call(client *client, rpc rpc, errand *errand)
{
    bool has_user = client->settings.user;
    bool must_log_in = has_user && !has_logged_in(client);
    errand->code = GRPC_NO_ANSWER;
    for (int logins = 0; !must_log_in || log_in(client, errand) == ONELOCK_OK; logins++) {
        char *token;
        if (!client_copy_token(client, &token)) {
            (void)error_no_memory(errand->error);
            break;
        }
        call call = {client, rpc, .errand = errand};
        make_call(&call, token);
        free(token);
        must_log_in = has_user && needs_login(&call.transfer);
        if (!must_log_in || logins == LOGINS_MAX) {
            return call.reply;
        }
    }
    return NULL;
}
