/* What must be true of any key, URL and duration. Each case is given seeded dice as its state. */
#ifndef ONELOCK_TESTS_PROPERTIES_H
#define ONELOCK_TESTS_PROPERTIES_H

#include "support/check.h"
#include "support/dice.h"

/* Notes that `name` has this key in the store, for the purpose that `role` numbers. */
void claim_stored_key(const char *name, int role, const void *key, size_t size);

/* Fails if two names, or two roles, come to one stored key. `encode` claims all of a name's. */
void check_encoding(void **dice, void (*encode)(const char *name));

void redis_keys_never_meet(void **dice);
void mariadb_names_never_meet(void **dice);
void mysql_names_never_meet(void **dice);
void postgres_keys_never_meet(void **dice);
void memcached_keys_never_meet(void **dice);
void zookeeper_nodes_never_meet(void **dice);
void etcd_keys_never_meet(void **dice);

void a_url_gives_back_its_parts(void **dice);
void a_pasted_password_is_never_shown(void **dice);
void a_duration_is_the_sum_of_its_terms(void **dice);

#endif
