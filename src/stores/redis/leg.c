#include "stores/redis/leg.h"

#include "base/error.h"
#include "base/thread.h"

#include <stdio.h>
#include <stdlib.h>

/* It gets half of the time that is left, so that its answer comes before the deadline ends the connection. */
static void add_wait(leg *leg)
{
    char replicas[24];
    char patience_ms[24];
    snprintf(replicas, sizeof replicas, "%ld", leg->replicas);
    snprintf(patience_ms, sizeof patience_ms, "%d", poll_ms_until(leg->request.deadline) / 2 + 1);
    commands_add(&leg->request.commands, (const char *[]){"WAIT", replicas, patience_ms, NULL});
}

static void read_confirmation(leg *leg, redisReply *reply)
{
    if (reply->type != REDIS_REPLY_INTEGER) {
        server_refusal(reply, &leg->unconfirmed);
    } else if (reply->integer < leg->replicas) {
        error_format(&leg->unconfirmed, ONELOCK_UNAVAILABLE, 0,
                     "%lld of the %ld replicas that the URL asks for confirmed the write in time",
                     reply->integer, leg->replicas);
    }
    freeReplyObject(reply);
}

static void *run(void *argument)
{
    leg *leg = argument;
    node *node = leg->node;
    pipeline_request *request = &leg->request;
    size_t count = request->commands.count;
    request->replies[count] = NULL;
    if (leg->replicas) {
        add_wait(leg);
        request->blocks = true;
    }
    leg->unconfirmed.status = ONELOCK_OK;
    onelock_status status =
        pipeline_call(leg->replicas ? &node->confirmed_requests : &node->requests, request, &leg->failure);
    /* A holder has the other connection already, and the server or this process may have room for no more. */
    if (status == ONELOCK_UNAVAILABLE && !leg->replicas && !request->sent && !request->not_primary &&
        !request->replies[0] && pipeline_is_open(&node->confirmed_requests)) {
        status = pipeline_call(&node->confirmed_requests, request, &leg->failure);
    }
    leg->failure.status = status;
    free(request->commands.bytes);
    if (request->replies[count]) {
        read_confirmation(leg, request->replies[count]);
    }
    if (!node->contacted) {
        node->contacted = true;
    }
    if (status == ONELOCK_OK || request->not_primary) {
        node_note_role(node, !request->not_primary);
    }
    return NULL;
}

void legs_run(leg *legs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        legs[i].on_thread = i > 0 && thread_start(&legs[i].thread, "onelock-leg", run, &legs[i]) == 0;
    }
    for (size_t i = 0; i < count; i++) {
        if (legs[i].on_thread) {
            pthread_join(legs[i].thread, NULL);
        } else {
            run(&legs[i]);
        }
    }
}
