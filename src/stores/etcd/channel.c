#include "stores/etcd/channel.h"

#include "base/error.h"
#include "base/private_fd.h"
#include "net/stream.h"

#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* No reply waits for leave to go on. */
    WINDOW_SIZE = 1 << 30,
    /* A connection is replaced before it runs out of stream numbers. */
    LAST_STREAM = 1 << 30
};

struct channel {
    const settings *settings;
    size_t member;
    stream_settings *tls; /* its own, so that each connection reads the files anew */
    stream stream;
    nghttp2_session *session;
    buffer outbox;
    bool greeted;   /* the member has spoken HTTP/2 */
    bool dismissed; /* it takes no new calls here */

    /* Of the latest transfer. */
    transfer *transfer; /* NULL between calls */
    int32_t stream_id;
    size_t handed; /* of its frames' bytes */
    bool ended;
    buffer inbox;
    onelock_error refusal; /* why the reply was not taken */
};

static bool is_current(const channel *channel, int32_t stream_id)
{
    return channel->transfer && stream_id == channel->stream_id;
}

static ssize_t hand_request(nghttp2_session *session, int32_t stream_id, uint8_t *room, size_t size,
                            uint32_t *flags, nghttp2_data_source *source, void *data)
{
    (void)session, (void)source;
    channel *channel = data;
    if (!is_current(channel, stream_id)) {
        return NGHTTP2_ERR_DEFERRED;
    }
    const transfer *transfer = channel->transfer;
    size_t left = transfer->frames->size - channel->handed;
    if (left == 0) {
        return NGHTTP2_ERR_DEFERRED;
    }
    size = size < left ? size : left;
    memcpy(room, transfer->frames->bytes + channel->handed, size);
    channel->handed += size;
    bool stays_open = transfer->interrupt >= 0 || transfer->cancels_after_reply;
    *flags |= size == left && !stays_open ? NGHTTP2_DATA_FLAG_EOF : 0;
    return (ssize_t)size;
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
        if (channel->transfer->cancels_after_reply) {
            channel->transfer->code = GRPC_OK;
            channel->ended = true;
        }
    }
    if (state == FRAME_TOO_LARGE) {
        return error_set(error, ONELOCK_EXHAUSTED,
                         "a reply is over the limit of %d MiB: is other data kept under the key's name?",
                         MESSAGE_MIB_MAX);
    }
    if (state == FRAME_MALFORMED) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the reply is not gRPC: is this etcd's client port?");
    }
    frames_consume(inbox, used);
    return ONELOCK_OK;
}

static int take_bytes(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *bytes,
                      size_t size, void *data)
{
    (void)session, (void)flags;
    channel *channel = data;
    if (!is_current(channel, stream_id)) {
        return 0;
    }
    onelock_status status = buffer_append(&channel->inbox, bytes, size)
                                ? deliver_frames(channel, &channel->refusal)
                                : error_no_memory(&channel->refusal);
    return status == ONELOCK_OK ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* nghttp2 ends both texts with a NUL. */
static int take_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                       size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags, void *data)
{
    (void)session, (void)name_size, (void)value_size, (void)flags;
    channel *channel = data;
    if (!is_current(channel, frame->hd.stream_id)) {
        return 0;
    }
    transfer *transfer = channel->transfer;
    long code;
    if (strcmp((const char *)name, "grpc-message") == 0) {
        snprintf(transfer->complaint, sizeof transfer->complaint, "%s", (const char *)value);
    } else if (strcmp((const char *)name, "grpc-status") == 0 &&
               url_number((const char *)value, GRPC_UNAUTHENTICATED, &code)) {
        transfer->code = (grpc_code)code;
    }
    return 0;
}

static int note_frame(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    (void)session;
    channel *channel = data;
    channel->greeted = true;
    channel->dismissed |= frame->hd.type == NGHTTP2_GOAWAY;
    channel->ended |= is_current(channel, frame->hd.stream_id) && frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    return 0;
}

static int note_end(nghttp2_session *session, int32_t stream_id, uint32_t code, void *data)
{
    (void)session;
    channel *channel = data;
    channel->ended |= is_current(channel, stream_id);
    /* HTTP/2 promises that such a request was not processed. */
    if (is_current(channel, stream_id) && code == NGHTTP2_REFUSED_STREAM) {
        channel->transfer->sent = false;
        channel->transfer->stale = true;
    }
    return 0;
}

static bool start_session(channel *channel)
{
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) {
        return false;
    }
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, take_bytes);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, take_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, note_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, note_end);
    nghttp2_session *session;
    channel->session = nghttp2_session_client_new(&session, callbacks, channel) == 0 ? session : NULL;
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry wishes[] = {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                                             {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE}};
    return channel->session &&
           nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, wishes, sizeof wishes / sizeof *wishes) == 0 &&
           nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, WINDOW_SIZE) == 0;
}

static onelock_status connect_channel(channel *channel, nanos deadline, onelock_error *error)
{
    const settings *settings = channel->settings;
    const member *member = &settings->members[channel->member];
    onelock_status status =
        settings->tls ? stream_settings_new(&settings->tls_options, "h2", &channel->tls, error) : ONELOCK_OK;
    if (status == ONELOCK_OK) {
        status = endpoint_connect(member->endpoint, deadline, &channel->stream.fd, error);
    }
    if (status == ONELOCK_OK && settings->tls) {
        status = stream_start(&channel->stream, channel->tls, member->host, deadline, error);
    }
    return status != ONELOCK_OK || start_session(channel) ? status : error_no_memory(error);
}

onelock_status channel_open(const settings *settings, size_t member, nanos deadline, channel **opened,
                            onelock_error *error)
{
    channel *made = malloc(sizeof *made);
    if (!made) {
        return error_no_memory(error);
    }
    *made = (channel){settings, member, .stream.fd = -1};
    onelock_status status = connect_channel(made, deadline, error);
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
        nghttp2_session_del(channel->session);
        stream_stop(&channel->stream);
        private_close(channel->stream.fd);
        stream_settings_free(channel->tls);
        frames_free(&channel->outbox);
        frames_free(&channel->inbox);
        free(channel);
    }
}

size_t channel_member(const channel *channel)
{
    return channel->member;
}

static onelock_status explain(const channel *channel, ssize_t code, onelock_error *error)
{
    if (channel->refusal.status != ONELOCK_OK) {
        return error_copy(error, &channel->refusal);
    }
    return code == NGHTTP2_ERR_NOMEM
               ? error_no_memory(error)
               : error_set(error, ONELOCK_UNAVAILABLE, "HTTP/2 failed: %s", nghttp2_strerror((int)code));
}

/* Gathers the frames, so that a request is one write. */
static onelock_status send_pending(channel *channel, onelock_error *error)
{
    buffer *outbox = &channel->outbox;
    const uint8_t *bytes;
    for (ssize_t size; (size = nghttp2_session_mem_send(channel->session, &bytes)) != 0;) {
        if (size < 0 || !buffer_append(outbox, bytes, (size_t)size)) {
            return explain(channel, size < 0 ? size : NGHTTP2_ERR_NOMEM, error);
        }
    }
    size_t sent = outbox->size;
    onelock_status status =
        sent ? stream_send(&channel->stream, (const char *)outbox->bytes, &sent, error) : ONELOCK_OK;
    frames_consume(outbox, sent);
    return status;
}

static onelock_status receive_some(channel *channel, onelock_error *error)
{
    char bytes[STREAM_CHUNK];
    size_t size = sizeof bytes;
    onelock_status status = stream_receive(&channel->stream, bytes, &size, error);
    ssize_t taken = size ? nghttp2_session_mem_recv(channel->session, (const uint8_t *)bytes, size) : 0;
    return taken < 0 ? explain(channel, taken, error) : status;
}

static onelock_status await_end(channel *channel, onelock_error *error)
{
    transfer *transfer = channel->transfer;
    onelock_status status = ONELOCK_OK;
    while (status == ONELOCK_OK && !channel->ended && !transfer->interrupted) {
        status = send_pending(channel, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        if (!nghttp2_session_want_read(channel->session)) {
            return explain(channel, NGHTTP2_ERR_PROTO, error);
        }
        if (clock_now() >= transfer->deadline) {
            return describe_no_answer(error);
        }
        struct pollfd fds[] = {{channel->stream.fd, channel->outbox.size ? POLLIN | POLLOUT : POLLIN, 0},
                               {transfer->interrupt, POLLIN, 0}};
        poll(fds, 2, poll_ms_until(transfer->deadline));
        status = fds[0].revents & ~POLLOUT ? receive_some(channel, error) : ONELOCK_OK;
        transfer->interrupted = fds[1].revents && !channel->ended;
    }
    return status;
}

static void cancel_stream(channel *channel)
{
    if (channel->stream_id && nghttp2_session_find_stream(channel->session, channel->stream_id)) {
        nghttp2_submit_rst_stream(channel->session, NGHTTP2_FLAG_NONE, channel->stream_id, NGHTTP2_CANCEL);
    }
}

onelock_status channel_resume(channel *channel, transfer *transfer, onelock_error *error)
{
    channel->transfer = transfer;
    if (transfer->interrupted) {
        transfer->interrupted = false;
        nghttp2_session_resume_data(channel->session, channel->stream_id);
    }
    onelock_error why;
    onelock_status status = await_end(channel, &why);
    channel->transfer = NULL;
    if (status != ONELOCK_OK) {
        transfer->code = GRPC_NO_ANSWER;
        const char *hint = channel->settings->tls ? " (does the server want a client certificate?)"
                                                  : " (if the server uses TLS, write etcds://)";
        return error_set(
            error, status, "%s%s", why.message,
            status == ONELOCK_UNAVAILABLE && !channel->greeted && clock_now() < transfer->deadline ? hint
                                                                                                   : "");
    }
    if (transfer->interrupted) {
        return ONELOCK_OK;
    }
    if (transfer->cancels_after_reply) {
        cancel_stream(channel);
        channel->dismissed |= send_pending(channel, NULL) != ONELOCK_OK;
    }
    /* A large result or listing must not stay with an idle connection. */
    frames_free(&channel->inbox);
    if (channel->outbox.size == 0) {
        frames_free(&channel->outbox);
    }
    return transfer->code == GRPC_NO_ANSWER
               ? error_set(error, ONELOCK_UNAVAILABLE, "the reply is cut short, or is not gRPC")
               : ONELOCK_OK;
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static int32_t submit(channel *channel, const transfer *transfer)
{
    char path[80];
    snprintf(path, sizeof path, "/etcdserverpb.%s", transfer->method);
    const nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", channel->settings->tls ? "https" : "http"),
        header(":path", path),
        header(":authority", channel->settings->members[channel->member].address),
        header("content-type", "application/grpc"),
        header("te", "trailers"),
        /* With this, a member that is cut off says so at once. */
        header("hasleader", "true"),
        header("token", transfer->token ? transfer->token : ""),
    };
    return nghttp2_submit_request(channel->session, NULL, headers,
                                  sizeof headers / sizeof *headers - !transfer->token,
                                  &(nghttp2_data_provider){.read_callback = hand_request}, NULL);
}

/* Hears what has come while it was idle. */
static bool is_still_open(channel *channel)
{
    return receive_some(channel, NULL) == ONELOCK_OK && channel->stream_id < LAST_STREAM &&
           !channel->dismissed;
}

onelock_status channel_run(channel *channel, transfer *transfer, onelock_error *error)
{
    transfer->sent = transfer->interrupted = false;
    transfer->code = GRPC_NO_ANSWER;
    transfer->complaint[0] = '\0';
    transfer->stale = channel->stream_id && !is_still_open(channel);
    if (transfer->stale) {
        return describe_broken_connection(0, error);
    }
    if (clock_now() >= transfer->deadline) {
        return describe_no_answer(error);
    }
    /* The last may have been interrupted, or answered before it was all sent. */
    cancel_stream(channel);
    channel->inbox.size = channel->handed = 0;
    channel->ended = false;
    channel->stream_id = submit(channel, transfer);
    if (channel->stream_id < 0) {
        return explain(channel, channel->stream_id, error);
    }
    transfer->sent = true;
    return channel_resume(channel, transfer, error);
}
