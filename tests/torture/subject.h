/* A deployment to torture: a backend, and what can befall its servers. */
#ifndef ONELOCK_TESTS_TORTURE_SUBJECT_H
#define ONELOCK_TESTS_TORTURE_SUBJECT_H

#include "base/clock.h"
#include "harness/random.h"
#include "servers/backend.h"

#include <sys/types.h>

/* What a fault may do by the store's own nature. The checker excuses nothing else. */
enum {
    DROPS_LOCKS = 1 << 0,
    DROPS_RESULTS = 1 << 1,
    DROPS_ALL = DROPS_LOCKS | DROPS_RESULTS
};

enum {
    SERVER_FAULTS_MAX = 4
};

typedef struct server_fault {
    const char *name;
    void (*strike)(random_state *random_state); /* returns when the servers are whole again */
    unsigned drops;
} server_fault;

typedef struct subject {
    const char *name;
    const backend *backend;
    server_fault faults[SERVER_FAULTS_MAX];
    const char *options;   /* for the URL; may be NULL */
    void (*prepare)(void); /* before the backend starts; may be NULL */
    bool partitions;       /* it needs a private network, and so root */
} subject;

/* Each ends with one that has no name. */
extern const subject redis_subjects[], sql_subjects[], quorum_subjects[];

/* A fault may set this, if it can drop locks only until then and not for as long as it lasts. */
extern nanos excuses_end;

/* Faults of any backend. */
void restart_servers(random_state *random_state);
void wipe_servers(random_state *random_state);

/* These last for more or less than a lease. */
void let_time_pass(random_state *random_state);
void freeze_server(pid_t pid, random_state *random_state);
void isolate_server(pid_t pid, random_state *random_state);

/* NULL if there is none. The server faults act on the one that was asked for last. */
const subject *subject_named(const char *name);

#endif
