/* One connection to one member, which carries one gRPC call at a time. nghttp2 does the framing, on
 * a socket of ours. */
#ifndef ONELOCK_STORES_ETCD_CHANNEL_H
#define ONELOCK_STORES_ETCD_CHANNEL_H

#include "stores/etcd/frames.h"
#include "stores/etcd/settings.h"

typedef struct channel channel;

/* What etcd is known to answer. */
typedef enum grpc_code {
    GRPC_NO_ANSWER = -1,
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_FAILED_PRECONDITION = 9,
    GRPC_OUT_OF_RANGE = 11,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_UNAUTHENTICATED = 16
} grpc_code;

typedef struct transfer transfer;
struct transfer {
    const char *method; /* "SERVICE/METHOD" */
    const buffer *frames;
    const char *token; /* or NULL */
    nanos deadline;
    /* For a stream that stays open, a descriptor that interrupts the wait when it can be read. Else -1. */
    int interrupt;
    /* Gets each message of the reply. Anything but OK ends the transfer with that error. */
    onelock_status (*receive)(transfer *transfer, ProtobufCBinaryData message, onelock_error *error);
    /* The request's stream is left open, and is cancelled after the first message of the reply. */
    bool cancels_after_reply;

    bool sent;  /* the member may have got the request */
    bool stale; /* the connection had ended before that, or refused the stream */
    bool interrupted;
    grpc_code code;
    char complaint[200]; /* the member's words, with a code other than GRPC_OK */
};

/* The settings must outlast the channel. */
onelock_status channel_open(const settings *settings, size_t member, nanos deadline, channel **channel,
                            onelock_error *error);
void channel_close(channel *channel);
size_t channel_member(const channel *channel);

/* OK if the member answered, with whatever code, or if it was interrupted. Otherwise the channel is spent. */
onelock_status channel_run(channel *channel, transfer *transfer, onelock_error *error);
/* Goes on after an interruption, and sends the frames that have been added since. */
onelock_status channel_resume(channel *channel, transfer *transfer, onelock_error *error);

#endif
