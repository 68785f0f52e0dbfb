/* properties [SEED] */
#include "properties/properties.h"

static uint64_t seed = 1;

static int seed_case(void **state)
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
        cmocka_unit_test_setup(redis_keys_never_meet, seed_case),
        cmocka_unit_test_setup(mariadb_names_never_meet, seed_case),
        cmocka_unit_test_setup(mysql_names_never_meet, seed_case),
        cmocka_unit_test_setup(postgres_keys_never_meet, seed_case),
        cmocka_unit_test_setup(memcached_keys_never_meet, seed_case),
        cmocka_unit_test_setup(zookeeper_nodes_never_meet, seed_case),
        cmocka_unit_test_setup(etcd_keys_never_meet, seed_case),
        cmocka_unit_test_setup(a_url_gives_back_its_parts, seed_case),
        cmocka_unit_test_setup(a_pasted_password_is_never_shown, seed_case),
        cmocka_unit_test_setup(a_duration_is_the_sum_of_its_terms, seed_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
