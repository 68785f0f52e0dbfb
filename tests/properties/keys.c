/* Each store's encoding of names. etcd's is in another file, because its header and ZooKeeper's define the
 * same names. */
#include "properties/properties.h"
#include "stores/memcached/layout.h"
#include "stores/mysql/layout.h"
#include "stores/postgres/layout.h"
#include "stores/redis/layout.h"
#include "stores/zookeeper/layout.h"

#include <ctype.h>

static void claim_text(const char *name, int role, const char *key)
{
    claim_stored_key(name, role, key, strlen(key));
}

static void encode_for_redis(const char *name)
{
    redis_keys keys;
    keys_of(name, &keys);
    const char *all[] = {keys.lock, keys.queue, keys.entries, keys.ended, keys.result};
    for (size_t role = 0; role < COUNT_OF(all); role++) {
        claim_text(name, (int)role, all[role]);
        assert_int_equal(name_length_in(all[role], strlen(all[role])), role == 0 ? strlen(name) : 0);
    }
}

void redis_keys_never_meet(void **random_state)
{
    check_encoding(random_state, encode_for_redis);
}

static void encode_for_mariadb(const char *name)
{
    claim_text(name, 0, lock_name_of(name, FLAVOR_MARIADB).text);
}

void mariadb_names_never_meet(void **random_state)
{
    check_encoding(random_state, encode_for_mariadb);
}

/* Folded as the server would fold the letters that unusual keys have. */
static void encode_for_mysql(const char *name)
{
    lock_name stored = lock_name_of(name, FLAVOR_MYSQL);
    size_t characters = 0;
    for (char *at = stored.text; *at; at++) {
        characters += (*at & 0xc0) != 0x80;
        *at = (char)(*at == '\x89' ? '\xa9' : tolower((unsigned char)*at));
    }
    assert_in_range(characters, 1, 64);
    claim_text(name, 0, stored.text);
}

void mysql_names_never_meet(void **random_state)
{
    check_encoding(random_state, encode_for_mysql);
}

static void encode_for_postgres(const char *name)
{
    claim_text(name, 0, TEXT("%lld", (long long)lock_key_of(name)));
}

void postgres_keys_never_meet(void **random_state)
{
    check_encoding(random_state, encode_for_postgres);
}

static void encode_for_memcached(const char *name)
{
    const item_kind kinds[] = {ITEM_LOCK, ITEM_WAITERS, ITEM_RECORD};
    for (size_t role = 0; role < COUNT_OF(kinds); role++) {
        item_key key = item_key_of(kinds[role], name);
        assert_null(strpbrk(key.text, " \t\r\n\x7f"));
        claim_text(name, (int)role, key.text);
    }
}

void memcached_keys_never_meet(void **random_state)
{
    check_encoding(random_state, encode_for_memcached);
}

static void encode_for_zookeeper(const char *name)
{
    node_name node = node_name_of(name);
    char path[NODE_NAME_SIZE + 1];
    char read[NAME_LENGTH_MAX + 1];
    assert_true(is_valid_path(path, (size_t)sprintf(path, "/%s", node.text)) && !strchr(node.text, '/'));
    assert_true(node_name_parse((cursor){node.text, strlen(node.text)}, read));
    assert_string_equal(read, name);
    assert_string_not_equal(node.text, RESULTS_NODE);
    claim_text(name, 0, node.text);
    if (has_alias(name)) {
        assert_true(is_valid_path(path, (size_t)sprintf(path, "/%s", name)));
        assert_false(node_name_parse((cursor){name, strlen(name)}, read));
        claim_text(name, 1, name);
    }
}

void zookeeper_nodes_never_meet(void **random_state)
{
    check_encoding(random_state, encode_for_zookeeper);
}
