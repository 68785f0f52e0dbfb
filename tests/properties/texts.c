/* URLs and durations. */
#include "base/url.h"
#include "properties/properties.h"

enum {
    ROUNDS = 20000
};

#define PUNCTUATION ":/?#[]@&=%+,; "

static text any_word(random_state *random_state)
{
    text word = {""};
    for (unsigned i = 1 + random_index(random_state, 8); i-- > 0;) {
        word.bytes[i] = (char)(random_index(random_state, 2)
                                   ? PUNCTUATION[random_index(random_state, strlen(PUNCTUATION))]
                                   : 1 + (int)random_index(random_state, 255));
    }
    return word;
}

/* Escapes the bytes that must be, and some that need not. */
static char *append(char *end, const char *before, const char *word, const char *special,
                    random_state *random_state)
{
    for (end = stpcpy(end, before); *word; word++) {
        unsigned char byte = (unsigned char)*word;
        bool escaped =
            byte <= ' ' || byte == '%' || strchr(special, byte) || random_index(random_state, 4) == 0;
        end += sprintf(end, !escaped ? "%c" : random_index(random_state, 2) ? "%%%02x" : "%%%02X", byte);
    }
    return end;
}

void a_url_gives_back_its_parts(void **random_state)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        text user = any_word(*random_state);
        text password = any_word(*random_state);
        text path = any_word(*random_state);
        text value = any_word(*random_state);
        text hosts[3];
        int ports[3];
        size_t host_count = 1 + random_index(*random_state, 3);
        char whole[1024];
        char *end = append(append(whole, "any://", user.bytes, ":/?", *random_state), ":", password.bytes,
                           "/?", *random_state);
        for (size_t i = 0; i < host_count; i++) {
            bool bracketed = random_index(*random_state, 2);
            hosts[i] = any_word(*random_state);
            ports[i] = random_index(*random_state, 2) ? 1 + (int)random_index(*random_state, 65535) : 0;
            end = append(stpcpy(end, i ? "," : "@"), bracketed ? "[" : "", hosts[i].bytes,
                         bracketed ? "]/?@," : "[:/?@,", *random_state);
            end += sprintf(end, "%s%s%.0d", bracketed ? "]" : "", ports[i] ? ":" : "", ports[i]);
        }
        append(append(end, "/", path.bytes, "?@", *random_state), "?ttl=1&prefix=", value.bytes, "&",
               *random_state);

        url url;
        EXPECT(ONELOCK_OK, url_parse(whole, &url, &error));
        assert_string_equal(url.user, user.bytes);
        assert_string_equal(url.password, password.bytes);
        assert_int_equal(url.host_count, host_count);
        for (size_t i = 0; i < host_count; i++) {
            assert_string_equal(url.hosts[i].name, hosts[i].bytes);
            assert_int_equal(url.hosts[i].port, ports[i]);
        }
        assert_string_equal(url.path + 1, path.bytes);
        assert_string_equal(url_get(&url, "prefix"), value.bytes);
        url_free(&url);
    }
}

/* With no escapes at all, so most are refused. Opening contacts no server. */
void a_pasted_password_is_never_shown(void **random_state)
{
    static const char *const forms[][2] = {
        {"redis://me:", "@127.0.0.1:1/0"},
        {"redis://:", "@127.0.0.1:1?ttl=1s"},
        {"redis://127.0.0.1:1?password=", ""},
        {"redis+sentinel://127.0.0.1:1/name?sentinel_password=", "&ttl=1s"},
        {"memory://me:", "@"}};
    static const char *const pieces[] = {"hunter", "hunter", "7", ":", "/", "?", "#",
                                         "@",      "&",      "=", "%", ",", "["};
    for (size_t round = 0; round < ROUNDS / 4; round++) {
        const char *const *form = forms[random_index(*random_state, COUNT_OF(forms))];
        char whole[256];
        char *end = stpcpy(whole, form[0]);
        for (unsigned count = 1 + random_index(*random_state, 6); count > 0; count--) {
            end = stpcpy(end, pieces[random_index(*random_state, COUNT_OF(pieces))]);
        }
        stpcpy(end, form[1]);
        onelock_store *store;
        onelock_error error;
        onelock_open(whole, NULL, &store, &error);
        if (strstr(error.message, "hunter") || strstr(onelock_store_name(store), "hunter")) {
            STOP("%s is shown as: %s%s", whole, onelock_store_name(store), error.message);
        }
        onelock_close(store);
    }
}

void a_duration_is_the_sum_of_its_terms(void **random_state)
{
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"H", 3600000}, {"d", 86400000}};
    const int64_t most_us = 3650 * units[4].ms * 1000;
    for (size_t round = 0; round < ROUNDS; round++) {
        char whole[256];
        char *end = whole;
        int64_t us = 0;
        for (unsigned count = 1 + random_index(*random_state, 4); count > 0; count--) {
            size_t unit = random_index(*random_state, COUNT_OF(units));
            unsigned number = random_index(*random_state, 5000);
            unsigned thousandths = random_index(*random_state, 2) ? random_index(*random_state, 1000) : 0;
            end += sprintf(end, "%u%s%s%s", number, thousandths ? TEXT(".%03u", thousandths) : "",
                           units[unit].name, random_index(*random_state, 2) ? " " : "");
            us += (number * 1000 + thousandths) * units[unit].ms;
        }
        int64_t ms;
        EXPECT(us <= most_us ? ONELOCK_OK : ONELOCK_INVALID, onelock_parse_duration(whole, &ms, &error));
        assert_true(us > most_us || ms == (us + 999) / 1000);
    }
}
