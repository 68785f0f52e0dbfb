#include "stores/etcd/client.h"

#include "base/error.h"
#include "base/thread.h"
#include "stores/etcd/members.h"

#include <rpc.pb-c.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* A login that another thread has just made may be outdated by a change of roles, and so may one's own. */
enum {
    LOGINS_MAX = 2
};

onelock_status etcd_client_open(client *client, const url *url, const char *password, onelock_error *error)
{
    *client = (struct client){.mutex = PTHREAD_MUTEX_INITIALIZER};
    pool_init(&client->pool);
    return settings_read(&client->settings, url, password, error);
}

void etcd_client_close(client *client)
{
    pool_close(&client->pool);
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

typedef struct call {
    client *client;
    rpc rpc;
    errand *errand;
    channel *channel;
    transfer transfer;
    void *reply;
    error_cause cause;
} call;

static onelock_status keep_reply(transfer *transfer, ProtobufCBinaryData message, onelock_error *error)
{
    call *call = CONTAINER_OF(transfer, struct call, transfer);
    reply_free(call->reply);
    call->reply = protobuf_c_message_unpack(call->rpc.reply_type, NULL, message.len, message.data);
    return call->reply ? ONELOCK_OK
                       : error_set(error, ONELOCK_UNAVAILABLE, "the reply is damaged, or memory ran out");
}

static void drop_channel(call *call)
{
    channel_close(call->channel);
    call->channel = NULL;
}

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

/* Leaves the call with a channel to the member. Sets *is_new unless an earlier call has used it. */
static onelock_status get_channel(call *call, size_t member, nanos connect_by, bool *is_new,
                                  onelock_error *error)
{
    client *client = call->client;
    while (!call->channel || channel_member(call->channel) != member) {
        drop_channel(call);
        onelock_status status = channel_open(&client->settings, member, connect_by, &call->channel, error);
        int shortage = status == ONELOCK_OK ? 0 : descriptor_shortage();
        if (!shortage) {
            *is_new = true;
            return status;
        }
        call->channel = pool_await_idle(&client->pool, call->errand->urgent, connect_by);
        if (!call->channel) {
            call->cause = CAUSE_OTHER;
            return error_system(error, shortage, "cannot connect");
        }
    }
    return ONELOCK_OK;
}

static onelock_status interpret_answer(call *call, size_t member, onelock_error *error)
{
    const transfer *transfer = &call->transfer;
    if (transfer->code == GRPC_OK && call->reply) {
        if (call->rpc.member || members_accept_reply(call->client, member, call->reply)) {
            return ONELOCK_OK;
        }
        call->cause = CAUSE_MEMBER;
        return error_set(error, ONELOCK_UNAVAILABLE,
                         "it is in another cluster than the members that have failed: name the members of "
                         "one cluster only");
    }
    error_meaning meaning = meaning_of(transfer->code, transfer->complaint);
    call->cause = meaning.cause;
    /* A member answers a stream that the client has half-closed. The proxy ends it without a reply. */
    if (call->rpc.is_stream && !transfer->cancels_after_reply &&
        (transfer->code == GRPC_OK || strstr(transfer->complaint, "context canceled"))) {
        call->client->behind_proxy = true;
        call->cause = CAUSE_OTHER;
    }
    return error_set(error, meaning.status, "%s%s",
                     *transfer->complaint ? transfer->complaint : "the reply is empty", meaning.advice);
}

static onelock_status ask_member(call *call, size_t member, nanos connect_by, onelock_error *error)
{
    transfer *transfer = &call->transfer;
    call->cause = CAUSE_UNKNOWN;
    reply_free(call->reply);
    call->reply = NULL;
    onelock_status status;
    bool is_new = false;
    do {
        transfer->sent = transfer->stale = false;
        status = get_channel(call, member, connect_by, &is_new, error);
        if (status == ONELOCK_OK) {
            status = channel_run(call->channel, transfer, error);
        }
        if (status != ONELOCK_OK) {
            drop_channel(call);
        }
    } while (!is_new && status != ONELOCK_OK && transfer->stale);
    return status == ONELOCK_OK ? interpret_answer(call, member, error) : status;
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
        error_cause cause = errand->cause = call->cause;
        bool was_refused = cause != CAUSE_UNKNOWN && cause != CAUSE_MEMBER;
        client->answers = status == ONELOCK_OK || was_refused;
        if (status == ONELOCK_OK) {
            errand->maybe_applied |= call->rpc.writes;
            return ONELOCK_OK;
        }
        error_format(errand->error, status, 0, "%s%s%s",
                     count > 1 ? client->settings.members[member].address : "", count > 1 ? ": " : "",
                     why.message);
        bool may_have_written =
            call->rpc.writes && transfer->sent && (cause == CAUSE_UNKNOWN || cause == CAUSE_NO_SPACE);
        errand->maybe_applied |= may_have_written;
        if (was_refused) {
            return status;
        }
        atomic_compare_exchange_strong(&client->member, &(size_t){member}, (member + 1) % count);
        if (may_have_written || left == 1 || clock_now() >= errand->deadline) {
            return status;
        }
    }
}

static onelock_status ask_with_pool(call *call)
{
    pool *pool = &call->client->pool;
    errand *errand = call->errand;
    if (!pool_enter(pool, errand->urgent, errand->deadline, &call->channel)) {
        return error_set(errand->error, ONELOCK_UNAVAILABLE,
                         "no answer in time on any of the handle's %d connections", CHANNELS_MAX);
    }
    /* A question to one member must not cost the handle its connection to the member in use. */
    channel *kept = NULL;
    if (call->rpc.member && call->channel && channel_member(call->channel) != *call->rpc.member) {
        kept = call->channel;
        call->channel = NULL;
    }
    onelock_status status = ask_cluster(call);
    if (kept) {
        drop_channel(call);
    }
    pool_leave(pool, kept ? kept : call->channel);
    return status;
}

static onelock_status make_call(call *call, const char *token)
{
    buffer frames = {0};
    call->transfer = (transfer){call->rpc.method, &frames, token, .interrupt = -1, .receive = keep_reply};
    call->transfer.cancels_after_reply = call->rpc.is_stream && call->client->behind_proxy;
    call->errand->cause = CAUSE_UNKNOWN;
    onelock_status status =
        frame_append(&frames, call->rpc.request) ? ask_with_pool(call) : error_no_memory(call->errand->error);
    if (frames.bytes && call->rpc.reply_type == &pb__login_reply__descriptor) {
        explicit_bzero(frames.bytes, frames.size);
    }
    frames_free(&frames);
    if (status != ONELOCK_OK) {
        reply_free(call->reply);
        call->reply = NULL;
    }
    return status;
}

static onelock_status log_in(client *client, const size_t *member, errand *errand)
{
    Pb__Login login = PB__LOGIN__INIT;
    login.name = client->settings.user;
    login.password = client->settings.password;
    call call = {client,
                 {"Auth/Authenticate", &login.base, &pb__login_reply__descriptor, .member = member},
                 .errand = errand};
    onelock_status status = make_call(&call, NULL);
    if (status != ONELOCK_OK && errand->cause != CAUSE_LOGINS_DISABLED) {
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

void *client_call_unchecked(client *client, rpc rpc, errand *errand)
{
    bool has_user = client->settings.user;
    bool must_log_in = has_user && !has_logged_in(client);
    errand->cause = CAUSE_UNKNOWN;
    for (int logins = 0; !must_log_in || log_in(client, rpc.member, errand) == ONELOCK_OK; logins++) {
        char *token;
        if (!client_copy_token(client, &token)) {
            (void)error_no_memory(errand->error);
            break;
        }
        call call = {client, rpc, .errand = errand};
        make_call(&call, token);
        free(token);
        must_log_in = has_user && errand->cause == CAUSE_NEEDS_LOGIN;
        if (!must_log_in || logins == LOGINS_MAX) {
            return call.reply;
        }
    }
    return NULL;
}

void *client_call(client *client, rpc rpc, errand *errand)
{
    bool must_check = client->settings.member_count > 1 && !client->members_checked;
    return !must_check || members_check(client, errand) == ONELOCK_OK
               ? client_call_unchecked(client, rpc, errand)
               : NULL;
}
