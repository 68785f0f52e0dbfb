/* What the URL's members say of themselves. A handle keeps to one cluster, because two would each grant the
 * same lock. */
#ifndef ONELOCK_STORES_ETCD_MEMBERS_H
#define ONELOCK_STORES_ETCD_MEMBERS_H

#include "stores/etcd/client.h"

#include <rpc.pb-c.h>

#define DIFFERENT_CLUSTERS                                                                                   \
    "%.150s and %.150s are in different clusters, and each would grant the same lock: name the members of "  \
    "one cluster only"

/* Whether the member's reply comes from the handle's cluster. The first reply decides which that is. */
bool members_accept_reply(client *client, size_t member, const ProtobufCMessage *reply);

/* INVALID if the URL's members are in different clusters. Members that do not answer soon are left out. */
onelock_status members_check(client *client, errand *errand);

/* The reply, for reply_free; or NULL. */
Pb__StatusReply *member_status(client *client, size_t member, errand *errand);

/* Whether a member of that version has etcd's bug 15247. */
bool can_revoke_live_leases(const char *version);

/* 0 if the reply does not tell. */
uint64_t cluster_id_in(const ProtobufCMessage *reply);

#endif
