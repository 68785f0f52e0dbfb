/* The URL's members. A handle uses only one cluster, because two would each grant the same lock. */
#include "base/cursor.h"
#include "stores/etcd/client.h"

#define STATUS_TIMEOUT (1 * SECOND)

/* 0 if the reply has no header. */
static uint64_t cluster_id_in(const ProtobufCMessage *reply)
{
    const ProtobufCFieldDescriptor *field = protobuf_c_message_descriptor_get_field(reply->descriptor, 1);
    if (!field || field->descriptor != &pb__header__descriptor) {
        return 0;
    }
    const Pb__Header *header = *(Pb__Header *const *)(const void *)((const char *)reply + field->offset);
    return header ? header->cluster_id : 0;
}

bool members_accept_reply(client *client, size_t member, const ProtobufCMessage *reply)
{
    uint64_t id = cluster_id_in(reply);
    if (!id) {
        return true;
    }
    uint32_t bit = UINT32_C(1) << member;
    pthread_mutex_lock(&client->mutex);
    /* A known member with a new id means that the cluster was restored or created again. */
    if (id != client->cluster_id && (!client->cluster_id || client->known_members & bit)) {
        client->cluster_id = id;
        client->known_members = 0;
        client->members_checked = false;
    }
    bool accepted = id == client->cluster_id;
    client->known_members |= accepted ? bit : 0;
    pthread_mutex_unlock(&client->mutex);
    return accepted;
}

Pb__StatusReply *member_status(client *client, size_t member, rpc_context *context)
{
    Pb__Empty request = PB__EMPTY__INIT;
    rpc rpc = {"Maintenance/Status", &request.base, &pb__status_reply__descriptor, .member = &member};
    return client_call_unchecked(client, rpc, context);
}

bool can_revoke_live_leases(const char *version)
{
    cursor text = {version, strlen(version)};
    int64_t minor;
    int64_t patch;
    return cursor_skip(&text, "3.") && cursor_number(&text, &minor) && cursor_skip(&text, ".") &&
           cursor_number(&text, &patch) &&
           (minor < 4 || (minor == 4 && patch < 31) || (minor == 5 && patch < 13));
}

static bool is_listed(const Pb__MemberListReply *list, const char *address)
{
    for (size_t i = 0; i < list->n_members; i++) {
        for (size_t j = 0; j < list->members[i]->n_client_urls; j++) {
            const char *separator = strstr(list->members[i]->client_urls[j], "://");
            if (separator && strcmp(separator + strlen("://"), address) == 0) {
                return true;
            }
        }
    }
    return false;
}

/* 0 if the member does not reply in time. */
static uint64_t read_cluster_id(client *client, size_t member, const rpc_context *caller)
{
    nanos now = clock_now();
    nanos share = (caller->deadline - now) / (nanos)client->settings.member_count;
    onelock_error ignored;
    rpc_context context = {now + earlier(share, STATUS_TIMEOUT), &ignored, .urgent = caller->urgent};
    Pb__StatusReply *status = member_status(client, member, &context);
    uint64_t id = status ? cluster_id_in(&status->base) : 0;
    reply_free(status);
    return id;
}

onelock_status members_check(client *client, rpc_context *context)
{
    const settings *settings = &client->settings;
    /* If the URL has the addresses that the cluster advertises, this one request is enough. */
    Pb__Empty request = PB__EMPTY__INIT;
    rpc rpc = {"Cluster/MemberList", &request.base, .reply_type = &pb__member_list_reply__descriptor};
    Pb__MemberListReply *list = client_call_unchecked(client, rpc, context);
    if (!list && context->error->status == ONELOCK_UNAVAILABLE) {
        return ONELOCK_UNAVAILABLE;
    }
    /* The members before the current one have just failed. */
    size_t first = client->member;
    uint64_t own_id = list ? cluster_id_in(&list->base) : read_cluster_id(client, first, context);
    uint32_t known = 0;
    onelock_status status = ONELOCK_OK;
    for (size_t i = 0; i < settings->member_count && own_id && status == ONELOCK_OK; i++) {
        uint64_t id = list && is_listed(list, settings->members[i].address) ? own_id
                      : i > first ? read_cluster_id(client, i, context)
                                  : 0;
        known |= id == own_id ? UINT32_C(1) << i : 0;
        if (id && id != own_id) {
            status = error_set(context->error, ONELOCK_INVALID, DIFFERENT_CLUSTERS,
                               settings->members[first].address, settings->members[i].address);
        }
    }
    reply_free(list);
    pthread_mutex_lock(&client->mutex);
    if (status == ONELOCK_OK && own_id && (!client->cluster_id || client->cluster_id == own_id)) {
        client->cluster_id = own_id;
        client->known_members |= known;
        client->members_checked = true;
    }
    pthread_mutex_unlock(&client->mutex);
    return status;
}
