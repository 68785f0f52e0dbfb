#include "stores/etcd/lease.h"

#include "base/error.h"

#include <rpc.pb-c.h>

#define LONGEST_LEASE (9000000000 * SECOND)
#define LEAST_SLACK (200 * MILLISECOND)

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

/* Leaves the lease with the id 0 if it is gone. */
static onelock_status keep_alive(client *client, lease *lease, errand *errand)
{
    nanos sent = clock_now();
    Pb__LeaseReply *reply =
        ask_about(client, "Lease/LeaseKeepAlive", lease->id, &pb__lease_reply__descriptor, errand);
    if (!reply) {
        return errand->error->status;
    }
    *lease = lease_from(reply, sent);
    reply_free(reply);
    return ONELOCK_OK;
}

void session_init(session *session, client *client, nanos span)
{
    *session = (struct session){client, span, .mutex = PTHREAD_MUTEX_INITIALIZER};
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
    while (!known.id || known.good_until < since + session->span) {
        if (clock_now() >= errand->deadline) {
            return error_set(errand->error, ONELOCK_UNAVAILABLE, "no lease in time");
        }
        lease next = known;
        onelock_status status = known.id
                                    ? keep_alive(session->client, &next, errand)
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
