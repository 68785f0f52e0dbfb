/* properties [SEED] */
#include "properties/properties.h"

static uint64_t seed = 1;

static int hand_out_dice(void **state)
{
    static random_state fresh;
    fresh = random_from_seed(seed);
    *state = &fresh;
    return 0;
}

int main(int argc, char **argv)
{
    seed = argc > 1 ? strtoull(argv[1], NULL, 10) : seed;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(redis_keys_never_meet, hand_out_dice),
        cmocka_unit_test_setup(mariadb_names_never_meet, hand_out_dice),
        cmocka_unit_test_setup(mysql_names_never_meet, hand_out_dice),
        cmocka_unit_test_setup(postgres_keys_never_meet, hand_out_dice),
        cmocka_unit_test_setup(memcached_keys_never_meet, hand_out_dice),
        cmocka_unit_test_setup(zookeeper_nodes_never_meet, hand_out_dice),
        cmocka_unit_test_setup(etcd_keys_never_meet, hand_out_dice),
        cmocka_unit_test_setup(a_url_gives_back_its_parts, hand_out_dice),
        cmocka_unit_test_setup(a_pasted_password_is_never_shown, hand_out_dice),
        cmocka_unit_test_setup(a_duration_is_the_sum_of_its_terms, hand_out_dice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
