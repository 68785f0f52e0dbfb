/* Test vectors for the names that locks have in MySQL, MariaDB and PostgreSQL. */
#include "harness/check.h"
#include "stores/mysql/layout.h"
#include "stores/postgres/layout.h"

static void expect_names(const char *name, const char *on_mariadb, const char *on_mysql)
{
    assert_string_equal(lock_name_of(name, FLAVOR_MARIADB).text, on_mariadb ? on_mariadb : name);
    assert_string_equal(lock_name_of(name, FLAVOR_MYSQL).text, on_mysql ? on_mysql : name);
}

static text repeated(const char *piece, size_t times)
{
    text out = {""};
    for (char *end = out.bytes; times > 0; times--) {
        end = stpcpy(end, piece);
    }
    return out;
}

static void ordinary_keys_keep_their_names(void **state)
{
    (void)state;
    expect_names("team:42", NULL, NULL);
    expect_names("caf\xc3\xa9 ", NULL, NULL);
    expect_names("onelock:1:abc", NULL, NULL);
    expect_names(repeated("k", 64).bytes, NULL, NULL);
    expect_names(repeated("\xe9\x94\x81", 64).bytes, NULL, NULL);
}

static void what_mysql_would_fold_or_refuse_is_hashed(void **state)
{
    (void)state;
    expect_names("Team:42", NULL, "onelock:1:cc974872cd87b75571d8efa326b25f5479a86445572dabcd4d1df7");
    expect_names("caf\xc3\x89", NULL, "onelock:1:39416d7e2c519277534c587e28ca8eb8d74da3614d91811e0b009b");
    expect_names("\xf0\x9f\x94\x92", NULL,
                 "onelock:1:6ae1d2ee2e9592ea2e665661450a09fed95f7652324c4801c47aaf");
    expect_names("caf\xe9", NULL, "onelock:1:dafd66c0b98965e688be1fc12942c09f0350e6be0685017c3f234e");
    expect_names("\xe0\x81\xa1", NULL, "onelock:1:f7a977d9a2b148ac983744e8b8b5938c7bfe71f6d982db3d15dd91");
    expect_names("\xed\xa0\x80", NULL, "onelock:1:91a681b998555fb475479817b126c94e57e52011fa1842c5d18879");
    expect_names(repeated("k", 65).bytes, NULL,
                 "onelock:1:f39cdc2584758c99cf81c1f41d2572f54e17066afffc9d187aeafe");
    expect_names(repeated("k", 192).bytes, NULL,
                 "onelock:1:88263808d391188fbd5bf7140f3266afa34f3dc1d8e8160895f6b4");
}

static void long_names_and_lookalikes_are_hashed_on_both(void **state)
{
    (void)state;
    const char *hashed = "onelock:1:ec949e7d322374dd888163b1c40bc2ad46b0f923d4e1a0243b8106";
    expect_names(repeated("k", 193).bytes, hashed, hashed);
    hashed = "onelock:1:576ee74e32738190c1889b35b4d696d00e1bc09b9dc37c451a02fd";
    expect_names("onelock:1:cc974872cd87b75571d8efa326b25f5479a86445572dabcd4d1df7", hashed, hashed);
}

static void an_advisory_key_is_the_start_of_the_hash(void **state)
{
    (void)state;
    assert_int_equal(lock_key_of("team:42"), 7840145551486795007);
    assert_int_equal(lock_key_of("Team:42"), -3704412510577248427);
    assert_int_equal(lock_key_of("abc"), -5010229573455851542);
    assert_int_equal(lock_key_of("\xff"), -6336552689897750320);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ordinary_keys_keep_their_names),
        cmocka_unit_test(what_mysql_would_fold_or_refuse_is_hashed),
        cmocka_unit_test(long_names_and_lookalikes_are_hashed_on_both),
        cmocka_unit_test(an_advisory_key_is_the_start_of_the_hash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
