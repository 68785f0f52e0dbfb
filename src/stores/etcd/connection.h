/* One connection to one member, which carries one gRPC call at a time. nghttp2 implements HTTP/2, and does no
 * I/O itself. */
#ifndef ONELOCK_STORES_ETCD_CONNECTION_H
#define ONELOCK_STORES_ETCD_CONNECTION_H

#include "base/buffer.h"
#include "stores/etcd/settings.h"

#include <protobuf-c/protobuf-c.h>

typedef struct grpc_connection grpc_connection;

/* The codes that the driver tells apart. */
typedef enum grpc_code {
    GRPC_NO_REPLY = -1,
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_OUT_OF_RANGE = 11,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_UNAUTHENTICATED = 16
} grpc_code;

typedef struct grpc_call grpc_call;
struct grpc_call {
    const char *method; /* "SERVICE/METHOD" */
    const buffer *frames;
    const char *auth_token; /* or NULL */
    /* -1 for none. Otherwise the request's stream stays open, and the call is interrupted when this
     * descriptor is readable. */
    int wakeup_fd;
    /* Gets each message of the reply. Any status but OK ends the call with that error. */
    onelock_status (*on_message)(grpc_call *call, ProtobufCBinaryData message, onelock_error *error);
    nanos deadline;
    bool cancel_after_reply; /* the request's stream stays open until the first message of the reply */

    /* The result. */
    bool sent;    /* the member may have received the request */
    bool refused; /* the member did not process it, because the connection takes no more streams */
    bool interrupted;
    grpc_code code;
    char error_message[200]; /* from the member, if the code is not GRPC_OK */
};

/* The settings must outlast the connection. */
onelock_status grpc_connection_open(const settings *settings, size_t member, nanos deadline,
                                    grpc_connection **connection, onelock_error *error);
void grpc_connection_close(void *connection);

/* Reads what arrived while the connection was idle. False if it can take no more calls. */
bool grpc_connection_is_usable(grpc_connection *connection);

/* OK if the member replied, with any code, or if the call was interrupted. Otherwise close the connection. */
onelock_status grpc_call_run(grpc_connection *connection, grpc_call *call, onelock_error *error);
/* Continues a call that was interrupted, and sends the frames that have been added since. */
onelock_status grpc_call_resume(grpc_connection *connection, grpc_call *call, onelock_error *error);

/* A gRPC frame is a flag byte, a length in four bytes, and a message. False when out of memory. */
bool frame_append(buffer *frames, const ProtobufCMessage *message);

typedef enum frame_state {
    FRAME_WHOLE,
    FRAME_PARTIAL,
    FRAME_TOO_LARGE,
    FRAME_MALFORMED
} frame_state;

/* Parses the first frame. If it is whole, `message` points into it. */
frame_state frame_parse(const char *bytes, size_t size, ProtobufCBinaryData *message);

#endif
