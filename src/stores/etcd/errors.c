/* etcd's errors, as statuses and messages. */
#include "stores/etcd/client.h"

#include <string.h>

#define RAISE_REQUEST_SIZE ": raise etcd's --max-request-bytes, or its proxy's --max-send-bytes"

/* The text is checked before the code, because codes differ between versions and etcd's proxy drops them. */
static const struct {
    const char *text;
    error_class result;
} known_errors[] = {
    {"no leader", {CAUSE_THIS_MEMBER, ONELOCK_UNAVAILABLE, ""}},
    {"too many requests", {CAUSE_THIS_MEMBER, ONELOCK_UNAVAILABLE, ""}},
    {"not supported for learner",
     {CAUSE_THIS_MEMBER, ONELOCK_UNAVAILABLE, ": name a voting member in the URL"}},
    {"invalid auth token", {CAUSE_NEEDS_LOGIN, ONELOCK_DENIED, ""}},
    {"revision of auth store is old", {CAUSE_NEEDS_LOGIN, ONELOCK_DENIED, ""}},
    {"revision in header is old", {CAUSE_NEEDS_LOGIN, ONELOCK_DENIED, ""}},
    {"user name is empty", {CAUSE_NEEDS_LOGIN, ONELOCK_DENIED, ": give a user and a password"}},
    {"authentication is not enabled", {CAUSE_LOGINS_DISABLED, ONELOCK_DENIED, ""}},
    {"authentication failed", {CAUSE_OTHER, ONELOCK_DENIED, ""}},
    {"permission denied", {CAUSE_NO_PERMISSION, ONELOCK_DENIED, ""}},
    {"lease not found", {CAUSE_NO_LEASE, ONELOCK_UNAVAILABLE, ""}},
    {"database space exceeded",
     {CAUSE_NO_SPACE, ONELOCK_EXHAUSTED,
      ": the cluster is past its quota, so compact and defragment it, then run `etcdctl alarm disarm`"}},
    {"corrupt cluster",
     {CAUSE_OTHER, ONELOCK_DENIED,
      ": replace the member that `etcdctl alarm list` names, then run `etcdctl alarm disarm`"}},
    {"too many operations", {CAUSE_TOO_LARGE, ONELOCK_EXHAUSTED, ": set etcd's --max-txn-ops to 4 or more"}},
    {"request is too large", {CAUSE_TOO_LARGE, ONELOCK_EXHAUSTED, RAISE_REQUEST_SIZE}},
    {"message larger than max", {CAUSE_TOO_LARGE, ONELOCK_EXHAUSTED, RAISE_REQUEST_SIZE}},
};

static error_class classify_code(grpc_code code)
{
    switch (code) {
    case GRPC_UNAUTHENTICATED:
        return (error_class){CAUSE_NEEDS_LOGIN, ONELOCK_DENIED, ""};
    case GRPC_PERMISSION_DENIED:
        return (error_class){CAUSE_NO_PERMISSION, ONELOCK_DENIED, ""};
    case GRPC_FAILED_PRECONDITION:
        return (error_class){CAUSE_THIS_MEMBER, ONELOCK_UNAVAILABLE, ""};
    case GRPC_RESOURCE_EXHAUSTED:
        return (error_class){CAUSE_OTHER, ONELOCK_EXHAUSTED, ""};
    case GRPC_INVALID_ARGUMENT:
    case GRPC_OUT_OF_RANGE:
    case GRPC_UNIMPLEMENTED:
        return (error_class){CAUSE_OTHER, ONELOCK_UNSUPPORTED, ""};
    default:
        return (error_class){CAUSE_UNKNOWN, ONELOCK_UNAVAILABLE, ""};
    }
}

error_class classify_error(grpc_code code, const char *message)
{
    for (size_t i = 0; i < sizeof known_errors / sizeof *known_errors; i++) {
        if (strstr(message, known_errors[i].text)) {
            return known_errors[i].result;
        }
    }
    return classify_code(code);
}
