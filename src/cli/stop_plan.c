#include "stop_plan.h"

#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

/* A killed process stays in its group until it is reaped, which its new parent may never do. */
enum {
    REAP_TIMEOUT_MS = 200,
    EMPTY_POLL_MS = 5
};

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

stop_plan *stop_plans_new(size_t count, int64_t ttl_ms, int64_t grace_ms)
{
    stop_plan *plans =
        mmap(NULL, count * sizeof *plans, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (plans == MAP_FAILED) {
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        plans[i] = (stop_plan){
            .ttl_ms = ttl_ms, .grace_ms = grace_ms, .hold_ends = NEVER_MS, .lease_ends = NEVER_MS};
    }
    return plans;
}

void stop_plans_free(stop_plan *plans, size_t count)
{
    munmap(plans, count * sizeof *plans);
}

void stop_plan_clear(stop_plan *plan)
{
    plan->group = 0;
    plan->lease_ends = NEVER_MS;
    plan->term_sent = 0;
    plan->kill_sent = 0;
    plan->exec_failure = 0;
}

/* How long before the lease's end KILL is sent, to allow for a busy machine. */
static int64_t kill_margin(const stop_plan *plan)
{
    return least(plan->ttl_ms / 10, 500);
}

/* How long before the lease's end TERM is sent. */
static int64_t term_margin(const stop_plan *plan)
{
    return least(plan->grace_ms + kill_margin(plan), plan->ttl_ms / 3);
}

void stop_plan_begin(stop_plan *plan, int64_t now)
{
    if (plan->lease_ends != NEVER_MS) {
        plan->lease_ends = least(plan->lease_ends, now + term_margin(plan));
    }
}

/* A stopped command gets no SIGCONT with its TERM: it would continue its work, while the shell shows it as
 * stopped. */
static void send_once(pid_t group, _Atomic int64_t *sent, int number, int64_t now)
{
    int64_t unsent = 0;
    /* The other process may freeze between marking and sending, so KILL is simply sent by both. */
    if (atomic_compare_exchange_strong(sent, &unsent, now) || number == SIGKILL) {
        kill(-group, number);
    }
}

int64_t stop_plan_step(stop_plan *plan, int64_t now)
{
    /* The group is read before the deadline, so that a new command never gets the previous one's deadline. */
    pid_t group = plan->group;
    int64_t lease_ends = plan->lease_ends;
    int64_t term_at = least(plan->hold_ends, lease_ends - term_margin(plan));
    if (!plan->term_sent && now < term_at) {
        return term_at;
    }
    if (group == 0) {
        return now + 1;
    }
    send_once(group, &plan->term_sent, SIGTERM, now);
    int64_t kill_at = least(plan->term_sent + plan->grace_ms, lease_ends - kill_margin(plan));
    if (now < kill_at) {
        return least(kill_at, now + EMPTY_POLL_MS);
    }
    send_once(group, &plan->kill_sent, SIGKILL, now);
    return now + EMPTY_POLL_MS;
}

bool stop_plan_finished(const stop_plan *plan, int64_t now)
{
    return kill(-plan->group, 0) != 0 || (plan->kill_sent && now - plan->kill_sent > REAP_TIMEOUT_MS);
}
