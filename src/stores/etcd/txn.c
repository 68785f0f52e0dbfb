#include "stores/etcd/txn.h"

#include "base/error.h"

static Pb__Compare *add_compare(step *step, slice key, Pb__Compare__Target target)
{
    Pb__Compare *compare = step->compare_list[step->compare_count] = &step->compares[step->compare_count];
    step->compare_count++;
    pb__compare__init(compare);
    compare->key = key;
    compare->target = target;
    return compare;
}

void step_if_created_at(step *step, slice key, int64_t revision)
{
    add_compare(step, key, PB__COMPARE__TARGET__CREATE)->create_revision = revision;
}

void step_if_unchanged(step *step, const Pb__Pair *pair)
{
    add_compare(step, pair->key, PB__COMPARE__TARGET__MOD)->mod_revision = pair->mod_revision;
}

void step_if_empty(step *step, const key_span *span)
{
    add_compare(step, key_slice(&span->start), PB__COMPARE__TARGET__CREATE)->range_end =
        key_slice(&span->end);
}

void step_put(step *step, slice key, slice value, int64_t lease)
{
    pb__put__init(&step->put);
    step->put.key = key;
    step->put.value = value;
    step->put.lease = lease;
}

void step_delete(step *step, slice key)
{
    pb__delete__init(&step->remove);
    step->remove.key = key;
}

void step_read(step *step, slice key)
{
    pb__range__init(&step->range);
    step->range.key = key;
}

void step_read_span(step *step, const key_span *span)
{
    step_read(step, key_slice(&span->start));
    step->range.range_end = key_slice(&span->end);
}

static bool writes(const step *step)
{
    return step->put.key.len || step->remove.key.len;
}

static Pb__Op *add_op(step *step)
{
    size_t index = step->txn.n_success++;
    pb__op__init(&step->ops[index]);
    return step->op_list[index] = &step->ops[index];
}

static Pb__Op *assemble(step *step)
{
    pb__op__init(&step->whole);
    /* A transaction of bare reads does not pass through the cluster's log. */
    if (!writes(step)) {
        step->whole.range = &step->range;
        return &step->whole;
    }
    Pb__Txn *txn = step->whole.txn = &step->txn;
    pb__txn__init(txn);
    txn->compares = step->compare_list;
    txn->n_compares = step->compare_count;
    txn->success = step->op_list;
    if (step->put.key.len) {
        add_op(step)->put = &step->put;
    }
    if (step->remove.key.len) {
        add_op(step)->remove = &step->remove;
    }
    if (step->range.key.len) {
        txn->failure = &step->op_list[txn->n_success];
        txn->n_failure = 1;
        add_op(step)->range = &step->range;
    }
    return &step->whole;
}

/* Some versions of etcd check neither permissions nor the quota inside a nested transaction. They do check
 * both branches of the outer one, whose failure branch never runs, because it has no conditions. Only a put
 * counts towards the quota, so a release still works on a full cluster. */
static Pb__Op *make_probe(step *step)
{
    pb__op__init(&step->probe);
    if (step->put.key.len) {
        pb__put__init(&step->probe_put);
        step->probe_put.key = step->put.key;
        step->probe.put = &step->probe_put;
    } else {
        pb__delete__init(&step->probe_delete);
        step->probe_delete.key = step->remove.key;
        step->probe.remove = &step->probe_delete;
    }
    return &step->probe;
}

static bool note_reply(step *step, const Pb__OpReply *reply)
{
    const Pb__InnerTxnReply *inner = reply->txn;
    if (!writes(step)) {
        step->found = reply->range;
    } else if (inner) {
        step->succeeded = inner->succeeded;
        step->found = inner->n_replies ? inner->replies[inner->n_replies - 1]->range : NULL;
    } else {
        return false;
    }
    return step->found || !step->range.key.len;
}

size_t txn_steps_max(const client *client)
{
    size_t lowered = client->steps_max;
    return lowered ? lowered : STEPS_MAX;
}

bool txn_lower_steps_max(client *client, size_t count, const errand *errand)
{
    bool lowers = errand->cause == CAUSE_TOO_LARGE && count > 1;
    if (lowers && count <= txn_steps_max(client)) {
        client->steps_max = count / 2;
    }
    return lowers;
}

Pb__TxnReply *txn_run(client *client, step *const *steps, size_t count, errand *errand)
{
    Pb__Op *ops[STEPS_MAX];
    Pb__Op *probes[STEPS_MAX];
    Pb__Txn txn = PB__TXN__INIT;
    txn.success = ops;
    txn.failure = probes;
    for (size_t i = 0; i < count; i++) {
        ops[txn.n_success++] = assemble(steps[i]);
        if (writes(steps[i])) {
            probes[txn.n_failure++] = make_probe(steps[i]);
        }
    }
    Pb__TxnReply *reply = client_call(
        client, (rpc){"KV/Txn", &txn.base, &pb__txn_reply__descriptor, .writes = txn.n_failure > 0}, errand);
    if (!reply) {
        return NULL;
    }
    bool matches = reply->header && reply->n_replies == count;
    for (size_t i = 0; matches && i < count; i++) {
        matches = note_reply(steps[i], reply->replies[i]);
    }
    if (!matches) {
        reply_free(reply);
        error_format(errand->error, ONELOCK_UNAVAILABLE, 0, "the reply does not match the request");
        return NULL;
    }
    return reply;
}
