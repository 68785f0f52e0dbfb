#include "stores/redis/leg.h"

#include "base/error.h"
#include "base/thread.h"

#include <stdio.h>

/* It gets half of the time that is left, so that its answer comes before the deadline ends the connection. */
static void add_wait(leg *leg)
{
    char replicas[24];
    char patience_ms[24];
    snprintf(replicas, sizeof replicas, "%ld", leg->replicas);
    snprintf(patience_ms, sizeof patience_ms, "%d", poll_ms_until(leg->deadline) / 2 + 1);
    commands_add(&leg->commands, (const char *[]){"WAIT", replicas, patience_ms, NULL});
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
    size_t count = leg->commands.count;
    if (leg->replicas) {
        add_wait(leg);
    }
    leg->unconfirmed.status = ONELOCK_OK;
    leg->failure.status =
        pipeline_call(leg->replicas ? &leg->node->confirmed_requests : &leg->node->requests, &leg->commands,
                      leg->replies, leg->deadline, &leg->sent, &leg->failure);
    if (leg->replicas && leg->failure.status == ONELOCK_OK) {
        read_confirmation(leg, leg->replies[count]);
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
