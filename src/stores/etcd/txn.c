#include "stores/etcd/txn.h"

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

void step_if_empty(step *step, const key_range *range)
{
    add_compare(step, key_slice(&range->start), PB__COMPARE__TARGET__CREATE)->range_end =
        key_slice(&range->end);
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

void step_read_range(step *step, const key_range *range)
{
    step_read(step, key_slice(&range->start));
    step->range.range_end = key_slice(&range->end);
}

const Pb__Pair *step_found_pair(const step *step)
{
    return step->found->n_pairs ? step->found->pairs[0] : NULL;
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

static Pb__Op *build_op(step *step)
{
    pb__op__init(&step->op);
    /* A transaction of plain reads is not written to the Raft log. */
    if (!writes(step)) {
        step->op.range = &step->range;
        return &step->op;
    }
    Pb__Txn *txn = step->op.txn = &step->txn;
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
    return &step->op;
}

/* Some versions of etcd check neither permissions nor the quota inside a nested transaction. They do check
 * both branches of the outer one, so each write is repeated in its failure branch, which never runs. Only a
 * put counts towards the quota, so a release still works on a full cluster. */
static Pb__Op *build_permission_check(step *step)
{
    pb__op__init(&step->check_op);
    if (step->put.key.len) {
        pb__put__init(&step->check_put);
        step->check_put.key = step->put.key;
        step->check_op.put = &step->check_put;
    } else {
        step->check_op.remove = &step->remove;
    }
    return &step->check_op;
}

static bool read_step_reply(step *step, const Pb__OpReply *reply)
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

size_t txn_limit_steps(const client *client, size_t count)
{
    size_t limit = client->steps_max;
    return limit && limit < count ? limit : count;
}

bool txn_lower_steps_max(client *client, size_t count, const rpc_context *context)
{
    bool lowers = context->cause == CAUSE_TOO_LARGE && count > 1;
    if (lowers && txn_limit_steps(client, count) == count) {
        client->steps_max = count / 2;
    }
    return lowers;
}

Pb__TxnReply *txn_run(client *client, step *const *steps, size_t count, rpc_context *context)
{
    Pb__Op *ops[STEPS_MAX];
    Pb__Op *checks[STEPS_MAX];
    Pb__Txn txn = PB__TXN__INIT;
    txn.success = ops;
    txn.failure = checks;
    for (size_t i = 0; i < count; i++) {
        ops[txn.n_success++] = build_op(steps[i]);
        if (writes(steps[i])) {
            checks[txn.n_failure++] = build_permission_check(steps[i]);
        }
    }
    Pb__TxnReply *reply = client_call(
        client, (rpc){"KV/Txn", &txn.base, &pb__txn_reply__descriptor, .writes = txn.n_failure > 0}, context);
    if (!reply) {
        return NULL;
    }
    bool matches = reply->header && reply->n_replies == count;
    for (size_t i = 0; matches && i < count; i++) {
        matches = read_step_reply(steps[i], reply->replies[i]);
    }
    if (!matches) {
        reply_free(reply);
        error_format(context->error, ONELOCK_UNAVAILABLE, 0, "the reply does not match the request");
        return NULL;
    }
    return reply;
}
