#include "properties/properties.h"
#include "stores/etcd/layout.h"

static void encode_for_etcd(const char *name)
{
    etcd_key keys[3];
    key_of_entry(name, "handle", 1, &keys[0]);
    key_of_tombstone(name, "handle", 1, &keys[1]);
    key_of_record(name, &keys[2]);
    for (size_t role = 0; role < COUNT_OF(keys); role++) {
        claim_stored_key(name, (int)role, keys[role].bytes, keys[role].size);
        assert_int_equal(queue_name_length(key_slice(&keys[role])), role == 0 ? strlen(name) : 0);
    }
}

void etcd_keys_never_meet(void **random_state)
{
    check_encoding(random_state, encode_for_etcd);
}
