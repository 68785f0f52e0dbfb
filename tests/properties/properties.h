/* What must be true of any key, URL and duration. Each case gets a seeded random generator as its state. */
#ifndef ONELOCK_TESTS_PROPERTIES_PROPERTIES_H
#define ONELOCK_TESTS_PROPERTIES_PROPERTIES_H

#include "harness/check.h"
#include "harness/random.h"

/* Notes that `name` has this key in the store, for the purpose that `role` numbers. */
void claim_stored_key(const char *name, int role, const void *key, size_t size);

/* Fails if two names, or two roles, come to one stored key. `encode` claims all of a name's. */
void check_encoding(void **random_state, void (*encode)(const char *name));

void redis_keys_never_meet(void **random_state);
void mariadb_names_never_meet(void **random_state);
void mysql_names_never_meet(void **random_state);
void postgres_keys_never_meet(void **random_state);
void memcached_keys_never_meet(void **random_state);
void zookeeper_nodes_never_meet(void **random_state);
void etcd_keys_never_meet(void **random_state);

void a_url_gives_back_its_parts(void **random_state);
void a_pasted_password_is_never_shown(void **random_state);
void a_duration_is_the_sum_of_its_terms(void **random_state);

#endif
