/* The etcd backend: one node. */
#include "servers/backend.h"
#include "servers/etcd_cluster.h"
#include "stores/etcd/txn.h"

etcd_cluster etcd_single = {"etcd", .size = 1};

static int start(void)
{
    etcd_cluster_start(&etcd_single);
    return etcd_single.nodes[0].port;
}

static void stop(void)
{
    etcd_cluster_stop(&etcd_single);
}

static void restart(bool keep_data)
{
    stop();
    if (keep_data) {
        etcd_node_restart(&etcd_single, 0);
        etcd_cluster_await(&etcd_single);
    } else {
        start();
    }
}

static text url_at(int port)
{
    text out;
    format_text(&out, "etcd://127.0.0.1:%d?", port);
    return out;
}

static size_t count_keys(void)
{
    url address = {"etcd", .hosts = {{"127.0.0.1", etcd_single.nodes[0].port}}, .host_count = 1, .path = ""};
    client client;
    EXPECT(ONELOCK_OK, etcd_client_open(&client, &address, NULL, &error));
    key_range everything;
    range_of_prefix("", &everything);
    step read = {0};
    step_read_range(&read, &everything);
    onelock_error why;
    Pb__TxnReply *reply = txn_run(&client, &(step *){&read}, 1,
                                  &(rpc_context){clock_now() + from_ms(TEST_TIMEOUT_MS), .error = &why});
    if (!reply) {
        STOP("cannot count etcd's keys: %s", why.message);
    }
    size_t count = 0;
    for (size_t i = 0; i < read.found->n_pairs; i++) {
        /* A tombstone stays for a while after a lost reply. It is a leftover only if it has no lease. */
        static const char tombstone[] = "\0onelock-ended-";
        const Pb__Pair *pair = read.found->pairs[i];
        count += !pair->lease || !memmem(pair->key.data, pair->key.len, tombstone, sizeof tombstone - 1);
    }
    reply_free(reply);
    etcd_client_close(&client);
    return count;
}

const backend etcd_backend = {
    .name = "etcd",
    .abilities = SHARED | NETWORKED | SYNCS_GRANTS | FIFO_ORDER | NO_POLLING | SHOWS_HOLDER |
                 OUTLIVES_CONNECTION | TOKENS_FROM_DATA | UNCOUNTABLE_REQUESTS,
    .granularity_ms = 1000,
    .start = start,
    .stop = stop,
    .url = url_at,
    .restart = restart,
    .leftovers = count_keys,
};
