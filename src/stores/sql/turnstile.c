#include "stores/sql/turnstile.h"

typedef struct arrival {
    TAILQ_ENTRY(arrival) in_line;
    pthread_cond_t called;
    bool admitted;
} arrival;

void turnstile_init(turnstile *turnstile, size_t room)
{
    turnstile->room = room;
    turnstile->crowd = 0;
    TAILQ_INIT(&turnstile->line);
}

bool turnstile_enter(turnstile *turnstile, pthread_mutex_t *mutex, nanos deadline)
{
    if (turnstile->crowd++ < turnstile->room) {
        return true;
    }
    arrival self = {.called = PTHREAD_COND_INITIALIZER};
    TAILQ_INSERT_TAIL(&turnstile->line, &self, in_line);
    while (!self.admitted && wait_until(&self.called, mutex, deadline)) {
    }
    if (!self.admitted) {
        TAILQ_REMOVE(&turnstile->line, &self, in_line);
        turnstile->crowd--;
    }
    pthread_cond_destroy(&self.called);
    return self.admitted;
}

void turnstile_leave(turnstile *turnstile)
{
    turnstile->crowd--;
    arrival *next = TAILQ_FIRST(&turnstile->line);
    if (next) {
        TAILQ_REMOVE(&turnstile->line, next, in_line);
        next->admitted = true;
        pthread_cond_signal(&next->called);
    }
}
