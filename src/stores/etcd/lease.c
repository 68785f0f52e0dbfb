#include "stores/etcd/lease.h"

#include "base/error.h"
#include "base/thread.h"

#include <rpc.pb-c.h>

#define LONGEST_LEASE (9000000000 * SECOND)
#define LEAST_SLACK (200 * MILLISECOND)
/* Time for the proxy to forget a stream that was cancelled. */
#define PROXY_PAUSE (50 * MILLISECOND)

static lease lease_from(const Pb__LeaseReply *reply, nanos sent)
{
    nanos granted = earlier(later(reply->ttl, 0), LONGEST_LEASE / SECOND) * SECOND;
    return (lease){granted ? reply->id : 0, granted, after(sent, granted),
                   reply->header ? reply->header->raft_term : 0};
}

onelock_status lease_grant(client *client, nanos span, lease *lease, errand *errand)
{
    span = earlier(later(span, 1), LONGEST_LEASE);
    Pb__Grant grant = PB__GRANT__INIT;
    grant.ttl = (span + SECOND - 1) / SECOND;
    nanos sent = clock_now();
    /* Not as a write: a lease that nobody hears of has no keys, and runs out. */
    Pb__LeaseReply *reply = client_call(
        client, (rpc){"Lease/LeaseGrant", &grant.base, .reply_type = &pb__lease_reply__descriptor}, errand);
    if (!reply) {
        return errand->error->status;
    }
    *lease = lease_from(reply, sent);
    reply_free(reply);
    if (!lease->id || lease->granted < span) {
        return error_set(errand->error, ONELOCK_UNSUPPORTED, "the server grants no lease of %lld s",
                         (long long)grant.ttl);
    }
    return ONELOCK_OK;
}

static void *ask_about(client *client, const char *method, int64_t id,
                       const ProtobufCMessageDescriptor *reply_type, errand *errand)
{
    Pb__Lease request = PB__LEASE__INIT;
    request.id = id;
    return client_call(client, (rpc){method, &request.base, .reply_type = reply_type}, errand);
}

void lease_revoke(client *client, int64_t id, nanos deadline)
{
    onelock_error ignored;
    reply_free(ask_about(client, "Lease/LeaseRevoke", id, &pb__empty__descriptor,
                         &(errand){deadline, .error = &ignored}));
}

onelock_status lease_ask_age(client *client, int64_t id, lease_age *age, errand *errand)
{
    Pb__TimeToLiveReply *reply =
        ask_about(client, "Lease/LeaseTimeToLive", id, &pb__time_to_live_reply__descriptor, errand);
    if (!reply) {
        return errand->error->status;
    }
    age->granted_s = earlier(later(reply->granted_ttl, 0), LONGEST_LEASE / SECOND);
    /* A leader that has yet to take the leases over says that they never end. */
    age->left_s = earlier(later(reply->ttl, -1), age->granted_s);
    reply_free(reply);
    return ONELOCK_OK;
}

static onelock_status send_keep_alive(client *client, nanos sent, lease *lease, errand *errand)
{
    Pb__Lease request = PB__LEASE__INIT;
    request.id = lease->id;
    Pb__LeaseReply *reply = client_call(
        client, (rpc){"Lease/LeaseKeepAlive", &request.base, &pb__lease_reply__descriptor, .is_stream = true},
        errand);
    if (!reply) {
        return errand->error->status;
    }
    *lease = lease_from(reply, sent);
    reply_free(reply);
    return ONELOCK_OK;
}

static onelock_status describe_lateness(const session *session, onelock_error *error)
{
    return error_set(error, ONELOCK_UNAVAILABLE, "no lease in time%s",
                     session->client->behind_proxy ? ": etcd's gRPC proxy takes up to 0.6 s to refresh one"
                                                   : "");
}

static bool lasts_until(const lease *lease, nanos end)
{
    return lease->id && lease->good_until >= end;
}

/* The proxy refreshes a lease by itself while a stream for it is open, and gives each answer to all such
 * streams. So a stream that overlaps another may get an answer that is older than its request, or may wait
 * for a third of the lease. */
static onelock_status keep_alive_through_proxy(session *session, nanos needed_until, lease *lease,
                                               errand *errand)
{
    pthread_mutex_lock(&session->mutex);
    nanos now;
    for (;;) {
        now = clock_now();
        if (session->current.id == lease->id && lasts_until(&session->current, needed_until)) {
            *lease = session->current;
            pthread_mutex_unlock(&session->mutex);
            return ONELOCK_OK;
        }
        if (now >= errand->deadline) {
            pthread_mutex_unlock(&session->mutex);
            return describe_lateness(session, errand->error);
        }
        if (now >= session->next_keep_alive) {
            break;
        }
        wait_until(&session->keep_alive_ended, &session->mutex,
                   earlier(session->next_keep_alive, errand->deadline));
    }
    session->next_keep_alive = NEVER;
    /* The answer may be to an earlier request that got none. */
    nanos sent = session->unanswered_since ? session->unanswered_since : now;
    pthread_mutex_unlock(&session->mutex);

    /* A renewal may be waiting behind this one. */
    struct errand brief = *errand;
    brief.deadline = earlier(errand->deadline, now + PROXY_INTERVAL + later(SECOND, session->span / 8));
    onelock_status status = send_keep_alive(session->client, sent, lease, &brief);
    errand->cause = brief.cause;
    /* After an election, the proxy can pass on a time to live that never ends. */
    nanos asked = (session_request(session) + SECOND - 1) / SECOND * SECOND;
    lease->good_until = earlier(lease->good_until, sent + asked);

    pthread_mutex_lock(&session->mutex);
    session->unanswered_since = status == ONELOCK_OK ? 0 : sent;
    session->next_keep_alive = clock_now() + PROXY_PAUSE;
    if (status == ONELOCK_OK && lease->id == session->current.id) {
        session->current = *lease;
    }
    pthread_cond_broadcast(&session->keep_alive_ended);
    pthread_mutex_unlock(&session->mutex);
    return status;
}

bool session_replaces_leases(const session *session)
{
    return session->client->behind_proxy && session->client->settings.user;
}

/* Leaves the lease with the id 0 if it is gone, or if `may_replace` and it is to be replaced. */
static onelock_status keep_alive(session *session, nanos needed_until, bool may_replace, lease *lease,
                                 errand *errand)
{
    client *client = session->client;
    if (!client->behind_proxy) {
        onelock_status status = send_keep_alive(client, clock_now(), lease, errand);
        if (status == ONELOCK_OK || !client->behind_proxy) {
            return status;
        }
        pthread_mutex_lock(&session->mutex);
        session->next_keep_alive = later(session->next_keep_alive, clock_now() + PROXY_PAUSE);
        pthread_mutex_unlock(&session->mutex);
    }
    if (may_replace && session_replaces_leases(session)) {
        *lease = (struct lease){0};
        return ONELOCK_OK;
    }
    return keep_alive_through_proxy(session, needed_until, lease, errand);
}

void session_init(session *session, client *client, nanos span)
{
    *session = (struct session){client, span, .mutex = PTHREAD_MUTEX_INITIALIZER,
                                .keep_alive_ended = PTHREAD_COND_INITIALIZER};
}

void session_close(session *session, nanos deadline)
{
    if (session->current.id && session->client->answers) {
        lease_revoke(session->client, session->current.id, deadline);
    }
}

nanos session_request(const session *session)
{
    return session->span + LEAST_SLACK;
}

/* Puts `next` in the place of the lease `id`, unless another thread has replaced that. Returns the current.
 */
static lease replace(session *session, int64_t id, lease next)
{
    pthread_mutex_lock(&session->mutex);
    if (session->current.id == id && (next.id != id || next.good_until > session->current.good_until)) {
        session->current = next;
    }
    next = session->current;
    pthread_mutex_unlock(&session->mutex);
    return next;
}

onelock_status session_lease(session *session, nanos since, lease *given, errand *errand)
{
    pthread_mutex_lock(&session->mutex);
    lease known = session->current;
    pthread_mutex_unlock(&session->mutex);
    while (!lasts_until(&known, since + session->span)) {
        if (clock_now() >= errand->deadline) {
            return describe_lateness(session, errand->error);
        }
        lease next = known;
        onelock_status status = known.id
                                    ? keep_alive(session, since + session->span, true, &next, errand)
                                    : lease_grant(session->client, session_request(session), &next, errand);
        if (status != ONELOCK_OK) {
            return status;
        }
        bool is_new = !known.id;
        known = replace(session, known.id, next);
        if (is_new && known.id != next.id) {
            lease_revoke(session->client, next.id, errand->deadline);
        }
    }
    *given = known;
    return ONELOCK_OK;
}

onelock_status session_refresh_other(session *session, lease *lease, errand *errand)
{
    nanos needed_until = clock_now() + session->span;
    onelock_status status;
    do {
        status = clock_now() < errand->deadline ? keep_alive(session, needed_until, false, lease, errand)
                                                : describe_lateness(session, errand->error);
    } while (status == ONELOCK_OK && lease->id && !lasts_until(lease, needed_until));
    return status;
}

bool session_confirm(session *session, const lease *lease, uint64_t term)
{
    if (term <= lease->term) {
        return true;
    }
    pthread_mutex_lock(&session->mutex);
    if (session->current.term < term) {
        session->current.good_until = 0;
    }
    pthread_mutex_unlock(&session->mutex);
    return false;
}

void session_retire(session *session, int64_t id)
{
    replace(session, id, (lease){0});
}

void session_retire_any(session *session)
{
    pthread_mutex_lock(&session->mutex);
    session->current = (lease){0};
    pthread_mutex_unlock(&session->mutex);
}
