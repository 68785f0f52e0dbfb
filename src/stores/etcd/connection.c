#include "stores/etcd/connection.h"

#include "base/private_fd.h"
#include "net/stream.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    FRAME_HEADER_SIZE = 5,
    MESSAGE_MIB_MAX = 16,
    WINDOW_SIZE = 1 << 30,  /* so large that flow control never delays a reply */
    STREAM_ID_MAX = 1 << 30 /* a connection is replaced before it runs out of stream ids */
};

struct grpc_connection {
    const member *member;
    stream_settings *tls; /* NULL without TLS; not shared, so that each connection reads the files again */
    stream stream;
    nghttp2_session *session;
    buffer output;
    bool speaks_http2; /* a frame has arrived */
    bool going_away;   /* the member takes no new calls on this connection */

    /* The latest call. */
    grpc_call *call; /* NULL between calls */
    int32_t stream_id;
    size_t request_offset; /* how many bytes of the call's frames nghttp2 has read */
    bool ended;
    buffer input;
    onelock_error callback_error;
};

bool frame_append(buffer *frames, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    char *frame = buffer_reserve(frames, FRAME_HEADER_SIZE + size);
    if (frame) {
        frame[0] = 0;
        memcpy(frame + 1, &(uint32_t){htonl((uint32_t)size)}, sizeof(uint32_t));
        protobuf_c_message_pack(message, (uint8_t *)frame + FRAME_HEADER_SIZE);
        buffer_commit(frames, FRAME_HEADER_SIZE + size);
    }
    return frame;
}

frame_state frame_parse(const char *bytes, size_t size, ProtobufCBinaryData *message)
{
    if (size < FRAME_HEADER_SIZE) {
        return FRAME_PARTIAL;
    }
    /* The flag means compression, which the driver never asks for. */
    if (bytes[0] != 0) {
        return FRAME_MALFORMED;
    }
    uint32_t length;
    memcpy(&length, bytes + 1, sizeof length);
    *message = (ProtobufCBinaryData){ntohl(length), (uint8_t *)bytes + FRAME_HEADER_SIZE};
    if (message->len > MESSAGE_MIB_MAX << 20) {
        return FRAME_TOO_LARGE;
    }
    return message->len > size - FRAME_HEADER_SIZE ? FRAME_PARTIAL : FRAME_WHOLE;
}

/* ---- nghttp2's callbacks ---- */

/* NULL if the stream belongs to an earlier call. */
static grpc_call *call_on(const grpc_connection *connection, int32_t stream_id)
{
    return stream_id == connection->stream_id ? connection->call : NULL;
}

static ssize_t read_request(nghttp2_session *session, int32_t stream_id, uint8_t *out, size_t size,
                            uint32_t *flags, nghttp2_data_source *source, void *data)
{
    (void)session, (void)source;
    grpc_connection *connection = data;
    const grpc_call *call = call_on(connection, stream_id);
    size_t left = call ? call->frames->size - connection->request_offset : 0;
    if (left == 0) {
        return NGHTTP2_ERR_DEFERRED;
    }
    size = size < left ? size : left;
    memcpy(out, call->frames->bytes + connection->request_offset, size);
    connection->request_offset += size;
    bool stays_open = call->wakeup_fd >= 0 || call->cancel_after_reply;
    *flags |= size == left && !stays_open ? NGHTTP2_DATA_FLAG_EOF : 0;
    return (ssize_t)size;
}

static onelock_status deliver_messages(grpc_connection *connection, onelock_error *error)
{
    grpc_call *call = connection->call;
    buffer *input = &connection->input;
    size_t used = 0;
    ProtobufCBinaryData message;
    frame_state state;
    while ((state = frame_parse(input->bytes + used, input->size - used, &message)) == FRAME_WHOLE) {
        onelock_status status = call->on_message(call, message, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        used += FRAME_HEADER_SIZE + message.len;
        if (call->cancel_after_reply) {
            call->code = GRPC_OK;
            connection->ended = true;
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
    buffer_consume(input, used);
    return ONELOCK_OK;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream_id, const uint8_t *bytes,
                   size_t size, void *data)
{
    (void)session, (void)flags;
    grpc_connection *connection = data;
    if (!call_on(connection, stream_id)) {
        return 0;
    }
    onelock_status status = buffer_append(&connection->input, bytes, size)
                                ? deliver_messages(connection, &connection->callback_error)
                                : error_no_memory(&connection->callback_error);
    return status == ONELOCK_OK ? 0 : NGHTTP2_ERR_CALLBACK_FAILURE;
}

/* nghttp2 ends the name and the value with a NUL. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags, void *data)
{
    (void)session, (void)name_size, (void)value_size, (void)flags;
    grpc_call *call = call_on(data, frame->hd.stream_id);
    long code;
    if (call && strcmp((const char *)name, "grpc-message") == 0) {
        snprintf(call->error_message, sizeof call->error_message, "%s", (const char *)value);
    } else if (call && strcmp((const char *)name, "grpc-status") == 0 &&
               url_number((const char *)value, GRPC_UNAUTHENTICATED, &code)) {
        call->code = (grpc_code)code;
    }
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *data)
{
    (void)session;
    grpc_connection *connection = data;
    connection->speaks_http2 = true;
    connection->going_away |= frame->hd.type == NGHTTP2_GOAWAY;
    connection->ended |=
        call_on(connection, frame->hd.stream_id) && frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t stream_id, uint32_t code, void *data)
{
    (void)session;
    grpc_connection *connection = data;
    grpc_call *call = call_on(connection, stream_id);
    if (call) {
        connection->ended = true;
        /* HTTP/2 guarantees that such a request was not processed. */
        call->refused = code == NGHTTP2_REFUSED_STREAM;
        call->sent = !call->refused;
    }
    return 0;
}

/* ---- Connections ---- */

static bool start_http2(grpc_connection *connection)
{
    nghttp2_session_callbacks *callbacks;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) {
        return false;
    }
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session *session;
    connection->session = nghttp2_session_client_new(&session, callbacks, connection) == 0 ? session : NULL;
    nghttp2_session_callbacks_del(callbacks);
    const nghttp2_settings_entry values[] = {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                                             {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_SIZE}};
    return connection->session &&
           nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, values, sizeof values / sizeof *values) == 0 &&
           nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, WINDOW_SIZE) == 0;
}

onelock_status grpc_connection_open(const settings *settings, size_t member, nanos deadline,
                                    grpc_connection **opened, onelock_error *error)
{
    grpc_connection *connection = malloc(sizeof *connection);
    if (!connection) {
        return error_no_memory(error);
    }
    *connection = (grpc_connection){&settings->members[member], .stream.fd = -1};
    onelock_status status = settings->tls
                                ? stream_settings_new(&settings->tls_options, "h2", &connection->tls, error)
                                : ONELOCK_OK;
    if (status == ONELOCK_OK) {
        status = endpoint_connect(connection->member->endpoint, deadline, &connection->stream.fd, error);
    }
    if (status == ONELOCK_OK && settings->tls) {
        status =
            stream_start(&connection->stream, connection->tls, connection->member->host, deadline, error);
    }
    if (status == ONELOCK_OK && !start_http2(connection)) {
        status = error_no_memory(error);
    }
    if (status != ONELOCK_OK) {
        grpc_connection_close(connection);
        return status;
    }
    *opened = connection;
    return ONELOCK_OK;
}

void grpc_connection_close(void *opened)
{
    grpc_connection *connection = opened;
    nghttp2_session_del(connection->session);
    stream_stop(&connection->stream);
    private_close(connection->stream.fd);
    stream_settings_free(connection->tls);
    buffer_free(&connection->output);
    buffer_free(&connection->input);
    free(connection);
}

static onelock_status describe_http2_error(const grpc_connection *connection, ssize_t code,
                                           onelock_error *error)
{
    if (connection->callback_error.status != ONELOCK_OK) {
        return error_copy(error, &connection->callback_error);
    }
    return code == NGHTTP2_ERR_NOMEM
               ? error_no_memory(error)
               : error_set(error, ONELOCK_UNAVAILABLE, "HTTP/2 failed: %s", nghttp2_strerror((int)code));
}

/* Collects nghttp2's output first, so that a request takes one system call. */
static onelock_status send_pending(grpc_connection *connection, onelock_error *error)
{
    buffer *output = &connection->output;
    const uint8_t *bytes;
    for (ssize_t size; (size = nghttp2_session_mem_send(connection->session, &bytes)) != 0;) {
        if (size < 0 || !buffer_append(output, bytes, (size_t)size)) {
            return describe_http2_error(connection, size < 0 ? size : NGHTTP2_ERR_NOMEM, error);
        }
    }
    size_t sent = output->size;
    onelock_status status = sent ? stream_send(&connection->stream, output->bytes, &sent, error) : ONELOCK_OK;
    buffer_consume(output, sent);
    return status;
}

static onelock_status receive_available(grpc_connection *connection, onelock_error *error)
{
    char bytes[STREAM_CHUNK];
    size_t size = sizeof bytes;
    onelock_status status = stream_receive(&connection->stream, bytes, &size, error);
    ssize_t result = size ? nghttp2_session_mem_recv(connection->session, (const uint8_t *)bytes, size) : 0;
    return result < 0 ? describe_http2_error(connection, result, error) : status;
}

bool grpc_connection_is_usable(grpc_connection *connection)
{
    return receive_available(connection, NULL) == ONELOCK_OK && connection->stream_id < STREAM_ID_MAX &&
           !connection->going_away;
}

/* ---- Calls ---- */

static onelock_status wait_for_reply(grpc_connection *connection, grpc_call *call, onelock_error *error)
{
    onelock_status status = ONELOCK_OK;
    while (status == ONELOCK_OK && !connection->ended && !call->interrupted) {
        status = send_pending(connection, error);
        if (status != ONELOCK_OK) {
            return status;
        }
        if (!nghttp2_session_want_read(connection->session)) {
            return describe_http2_error(connection, NGHTTP2_ERR_PROTO, error);
        }
        if (clock_now() >= call->deadline) {
            return describe_no_answer(error);
        }
        short wanted = connection->output.size ? POLLIN | POLLOUT : POLLIN;
        int events = socket_wait_or_wake(connection->stream.fd, wanted, call->wakeup_fd, call->deadline);
        status = events & ~POLLOUT ? receive_available(connection, error) : ONELOCK_OK;
        call->interrupted = !events && call->wakeup_fd >= 0 && clock_now() < call->deadline;
    }
    return status;
}

static void cancel_stream(grpc_connection *connection)
{
    if (connection->stream_id && nghttp2_session_find_stream(connection->session, connection->stream_id)) {
        nghttp2_submit_rst_stream(connection->session, NGHTTP2_FLAG_NONE, connection->stream_id,
                                  NGHTTP2_CANCEL);
    }
}

onelock_status grpc_call_resume(grpc_connection *connection, grpc_call *call, onelock_error *error)
{
    if (call->interrupted) {
        call->interrupted = false;
        nghttp2_session_resume_data(connection->session, connection->stream_id);
    }
    onelock_error why;
    connection->call = call;
    onelock_status status = wait_for_reply(connection, call, &why);
    connection->call = NULL;
    if (status != ONELOCK_OK) {
        call->code = GRPC_NO_REPLY;
        bool rejected =
            status == ONELOCK_UNAVAILABLE && !connection->speaks_http2 && clock_now() < call->deadline;
        const char *hint = connection->tls ? " (does the server want a client certificate?)"
                                           : " (if the server uses TLS, write etcds://)";
        return error_set(error, status, "%s%s", why.message, rejected ? hint : "");
    }
    if (call->interrupted) {
        return ONELOCK_OK;
    }
    if (call->cancel_after_reply) {
        cancel_stream(connection);
        connection->going_away |= send_pending(connection, NULL) != ONELOCK_OK;
    }
    /* An idle connection must not keep the memory of a large record or listing. */
    buffer_free(&connection->input);
    if (connection->output.size == 0) {
        buffer_free(&connection->output);
    }
    return call->code == GRPC_NO_REPLY
               ? error_set(error, ONELOCK_UNAVAILABLE, "the reply is incomplete, or is not gRPC")
               : ONELOCK_OK;
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), NGHTTP2_NV_FLAG_NONE};
}

static int32_t submit_request(grpc_connection *connection, const grpc_call *call)
{
    char path[80];
    snprintf(path, sizeof path, "/etcdserverpb.%s", call->method);
    const nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", connection->tls ? "https" : "http"),
        header(":path", path),
        header(":authority", connection->member->address),
        header("content-type", "application/grpc"),
        header("te", "trailers"),
        /* With this, a member that has no leader fails the call at once. */
        header("hasleader", "true"),
        header("token", call->auth_token ? call->auth_token : ""),
    };
    return nghttp2_submit_request(connection->session, NULL, headers,
                                  sizeof headers / sizeof *headers - !call->auth_token,
                                  &(nghttp2_data_provider){.read_callback = read_request}, NULL);
}

onelock_status grpc_call_run(grpc_connection *connection, grpc_call *call, onelock_error *error)
{
    call->sent = call->refused = call->interrupted = false;
    call->code = GRPC_NO_REPLY;
    call->error_message[0] = '\0';
    if (clock_now() >= call->deadline) {
        return describe_no_answer(error);
    }
    /* The previous call's stream is still open if its reply came before the whole request was sent. */
    cancel_stream(connection);
    connection->request_offset = 0;
    connection->ended = false;
    connection->stream_id = submit_request(connection, call);
    if (connection->stream_id < 0) {
        return describe_http2_error(connection, connection->stream_id, error);
    }
    call->sent = true;
    return grpc_call_resume(connection, call, error);
}
