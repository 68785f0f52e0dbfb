/* A deployment to torture: a backend, and the faults of its servers. */
#ifndef ONELOCK_TESTS_TORTURE_DEPLOYMENT_H
#define ONELOCK_TESTS_TORTURE_DEPLOYMENT_H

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
    void (*inject)(random_state *rng); /* returns when the servers have recovered */
    unsigned drops;
} server_fault;

typedef struct deployment {
    const char *name;
    const backend *backend;
    server_fault faults[SERVER_FAULTS_MAX];
    const char *options;   /* for the URL; may be NULL */
    void (*prepare)(void); /* before the backend starts; may be NULL */
    bool partitions;       /* it needs a private network, and so root */
} deployment;

/* Each ends with one that has no name. */
extern const deployment redis_deployments[], sql_deployments[], quorum_deployments[];

/* A fault may set this, if it can drop locks only until then and not for as long as it lasts. */
extern nanos drops_end;

/* Faults of any backend. */
void restart_servers(random_state *rng);
void wipe_servers(random_state *rng);

/* These last for more or less than a lease. */
void sleep_random(random_state *rng);
void freeze_server(pid_t pid, random_state *rng);
void isolate_server(pid_t pid, random_state *rng);

/* NULL if there is none. The server faults act on the one that was asked for last. */
const deployment *deployment_named(const char *name);

#endif
