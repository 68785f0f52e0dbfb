#include "base/error.h"
#include "stores/redis/leg.h"
#include "stores/redis/redis.h"

#include <stdlib.h>

/* Enough to be redirected twice and to load the script. More passes than this mean that a slot is moving. */
enum {
    PROMPT_PASSES = 4
};
#define PAUSE_MOST (20 * MILLISECOND)
/* How long an item whose slot is moving may keep back the answers of the rest. */
#define SHARED_PATIENCE (50 * MILLISECOND)

/* An item that has no answer yet. */
typedef struct attempt {
    size_t index;
    bool asking;       /* its node is importing the slot */
    bool lacks_script; /* its node does */
    bool sent_source;
    bool rerouted;
    leg *leg;
    size_t reply; /* among its leg's */
} attempt;

typedef struct run {
    script_batch *batch;
    topology *topology;
    nanos deadline;
    bool may_repeat;
    size_t count;
    attempt attempts[BATCH_MAX];
    route routes[BATCH_MAX];
    redisReply *replies[3 * BATCH_MAX]; /* at most ASKING, the script and WAIT for each */
    leg only_leg;                       /* so that one server needs no allocation */
} run;

void batch_add(script_batch *batch, const char *const *words)
{
    const char *all[WORDS_MAX + 1] = {"EVALSHA", batch->kind->script->sha1};
    if (batch->with_source) {
        all[0] = "EVAL";
        all[1] = batch->kind->script->source;
    }
    for (size_t i = 0; words[i] && i + 2 < WORDS_MAX; i++) {
        all[i + 2] = words[i];
    }
    commands_add_bytes(batch->commands, all, batch->payload, batch->payload_size);
}

onelock_status batch_explain(const script_batch *batch, const redisReply *reply, onelock_error *error)
{
    if (reply && batch->store->settings.deployment == CLUSTER &&
        (is_error(reply, "TRYAGAIN") || is_error(reply, "ASK ") || is_error(reply, "MOVED "))) {
        return error_set(error, ONELOCK_UNAVAILABLE, "the key's slot is still moving between nodes: %.200s",
                         reply->str);
    }
    if (!reply) {
        return error_copy(error, batch->failure);
    }
    onelock_error why;
    onelock_status status = server_refusal(reply, &why);
    /* Within a script, the server does not say which command it lacks or forbids. */
    if (reply->type == REDIS_REPLY_ERROR && (status == ONELOCK_DENIED || status == ONELOCK_UNSUPPORTED)) {
        cursor command = command_on_line(batch->kind->script->source, parse_error(reply->str).script_line);
        if (command.left) {
            return error_set(error, status, "the command %.*s failed: %s", (int)command.left, command.at,
                             why.message);
        }
    }
    return error_copy(error, &why);
}

/* Words all the attempts for the leg's node. The first that lacks the script loads it for the rest. */
static void fill_leg(run *run, leg *leg)
{
    script_batch *batch = run->batch;
    batch->node = leg->node;
    batch->commands = &leg->request.commands;
    /* A login has a round trip of its own, which the check of the role shares. */
    batch->before_role = leg->request.before_role =
        batch->kind->may_go_first && !leg->node->contacted && !needs_login(leg->node->server.login);
    bool loaded = false;
    for (size_t i = 0; i < run->count; i++) {
        attempt *attempt = &run->attempts[i];
        if (run->routes[i].node != leg->node) {
            continue;
        }
        if (attempt->asking) {
            commands_add(&leg->request.commands, (const char *[]){"ASKING", NULL});
        }
        attempt->leg = leg;
        attempt->reply = leg->request.commands.count;
        attempt->sent_source = batch->with_source = attempt->lacks_script && !loaded;
        loaded |= attempt->sent_source;
        batch->kind->ask(batch, attempt->index);
    }
}

static size_t plan_legs(run *run, leg *legs)
{
    size_t count = 0;
    redisReply **replies = run->replies;
    for (size_t i = 0; i < run->count; i++) {
        if (run->attempts[i].leg || !run->routes[i].node) {
            continue;
        }
        leg *leg = &legs[count++];
        leg->node = run->routes[i].node;
        leg->request = (pipeline_request){.replies = replies, .deadline = run->deadline};
        leg->replicas = run->batch->kind->confirmed ? run->topology->settings->replicas : 0;
        fill_leg(run, leg);
        replies += leg->request.commands.count + 1;
    }
    return count;
}

static bool follow_cluster(run *run, attempt *attempt, route *route, const redisReply *reply)
{
    redirection to;
    if (reply->type == REDIS_REPLY_ERROR && parse_redirection(reply->str, &to)) {
        attempt->asking = !to.for_good;
        topology_redirect(run->topology, route, &to);
        return true;
    }
    if (is_error(reply, "TRYAGAIN")) {
        attempt->asking = false;
        topology_leave(run->topology, route, 1);
        return true;
    }
    return false;
}

/* Prepares another pass, if the script has not run and might then. `reply` is NULL after a failure. */
static bool goes_again(run *run, attempt *attempt, route *route, const redisReply *reply)
{
    deployment deployment = run->topology->settings->deployment;
    attempt->lacks_script = reply && is_error(reply, "NOSCRIPT") && !attempt->sent_source;
    if (attempt->lacks_script || deployment == ONE_SERVER) {
        return attempt->lacks_script;
    }
    const leg *leg = attempt->leg;
    bool deposed = reply && (is_not_primary(reply) || is_cluster_down(reply));
    /* Slots seldom move alone, so one that has is a reason to ask for the whole map. */
    bool moved = reply && is_error(reply, "MOVED ");
    topology_report(run->topology, leg->node,
                    !reply || deposed || moved || leg->unconfirmed.status != ONELOCK_OK);
    if (!run->may_repeat) {
        return false;
    }
    /* A handle that was idle during a failover learns of it here. */
    if ((deposed || (!reply && !leg->request.sent && leg->failure.status == ONELOCK_UNAVAILABLE)) &&
        !attempt->rerouted) {
        attempt->rerouted = true;
        attempt->asking = false;
        topology_leave(run->topology, route, 1);
        return true;
    }
    return reply && deployment == CLUSTER && follow_cluster(run, attempt, route, reply);
}

/* True if it has its answer. */
static bool conclude(run *run, attempt *attempt, route *route, const onelock_error *unrouted)
{
    script_batch *batch = run->batch;
    const leg *leg = attempt->leg;
    redisReply *reply = leg ? leg->request.replies[attempt->reply] : NULL;
    if (leg && attempt->asking) {
        freeReplyObject(leg->request.replies[attempt->reply - 1]);
    }
    bool answered = !leg || !goes_again(run, attempt, route, reply);
    if (answered) {
        batch->node = route->node;
        batch->failure = leg ? &leg->failure : unrouted;
        batch->unconfirmed = leg && leg->unconfirmed.status != ONELOCK_OK ? &leg->unconfirmed : NULL;
        batch->sent = leg && leg->request.sent;
        /* A holder has been served by some node. If this one has served nobody, the primary has changed. */
        batch->not_primary =
            !leg || leg->request.not_primary || !leg->node->has_served || (reply && is_cluster_down(reply));
        batch->kind->answer(batch, attempt->index, reply);
        topology_leave(run->topology, route, 1);
    }
    freeReplyObject(reply);
    attempt->leg = NULL;
    return answered;
}

static void make_pass(run *run, nanos repeat_until)
{
    onelock_error unrouted;
    topology_route(run->topology, run->routes, run->count, run->deadline, &unrouted);
    size_t most_legs = 1;
    for (size_t i = 1; i < run->count; i++) {
        most_legs += run->routes[i].node != run->routes[0].node;
    }
    leg *legs = most_legs == 1 ? &run->only_leg : malloc(most_legs * sizeof *legs);
    size_t leg_count = legs ? plan_legs(run, legs) : 0;
    if (!legs) {
        (void)error_no_memory(&unrouted);
    }
    legs_run(legs, leg_count);
    for (size_t i = 0; i < leg_count && run->topology->settings->deployment != ONE_SERVER; i++) {
        if (legs[i].failure.status != ONELOCK_OK) {
            node_blame(legs[i].node, &legs[i].failure);
        }
    }
    run->may_repeat = clock_now() < repeat_until;
    size_t asked = run->count;
    run->count = 0;
    for (size_t i = 0; i < asked; i++) {
        if (!conclude(run, &run->attempts[i], &run->routes[i], &unrouted)) {
            run->attempts[run->count] = run->attempts[i];
            run->routes[run->count++] = run->routes[i];
        }
    }
    if (most_legs > 1) {
        free(legs);
    }
}

void batch_run(script_batch *batch, nanos deadline)
{
    run run;
    run.batch = batch;
    run.topology = &batch->store->topology;
    run.deadline = deadline;
    run.count = batch->count;
    bool clustered = batch->store->settings.deployment == CLUSTER;
    for (size_t i = 0; i < run.count; i++) {
        run.attempts[i] = (attempt){.index = i};
        run.routes[i] = (route){clustered ? slot_of_name(batch->kind->name(batch, i)) : 0, NULL};
    }
    nanos repeat_until = deadline;
    nanos pause = 0;
    for (unsigned pass = 0; run.count > 0; pass++) {
        if (pass >= PROMPT_PASSES) {
            /* The last pass needs time to be answered: an overdue one ends the connection for all. */
            nanos now = clock_now();
            nanos patience = (deadline - now) / 4 * 3;
            repeat_until =
                earlier(repeat_until,
                        now + (run.count < batch->count ? earlier(patience, SHARED_PATIENCE) : patience));
            pause = earlier(2 * pause + MILLISECOND, PAUSE_MOST);
            struct timespec rest = to_timespec(later(earlier(pause, repeat_until - now), 0));
            nanosleep(&rest, NULL);
        }
        make_pass(&run, repeat_until);
    }
}
