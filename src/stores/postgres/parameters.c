#include "stores/postgres/parameters.h"

#include "stores/postgres/lock_key.h"

#include <arpa/inet.h>
#include <stdlib.h>

static char *write_word(char *out, size_t number)
{
    uint32_t word = htonl((uint32_t)number);
    return mempcpy(out, &word, sizeof word);
}

/* In the protocol's binary form. NULL when out of memory. */
static char *encode_array(const sql_value *value, int *length)
{
    size_t count = (size_t)value->number;
    /* Dimensions, whether there are NULLs, the items' type, how many, and the first one's index. */
    const size_t header[] = {1, 0, TYPE_BYTEA, count, 1};
    size_t header_words = sizeof header / sizeof *header;
    size_t size = (header_words + count) * sizeof(uint32_t);
    for (size_t i = 0; i < count; i++) {
        size += strlen(value->list[i]);
    }
    char *array = malloc(size);
    if (!array) {
        return NULL;
    }
    char *end = array;
    for (size_t i = 0; i < header_words; i++) {
        end = write_word(end, header[i]);
    }
    for (size_t i = 0; i < count; i++) {
        end = mempcpy(write_word(end, strlen(value->list[i])), value->list[i], strlen(value->list[i]));
    }
    *length = (int)size;
    return array;
}

/* False when out of memory. */
static bool add_parameter(parameters *all, const sql_value *value)
{
    int i = all->count++;
    if (value->kind == VALUE_BYTES) {
        all->types[i] = TYPE_BYTEA;
        all->values[i] = value->bytes;
        all->lengths[i] = (int)value->number;
        all->is_binary[i] = 1;
    } else if (value->kind == VALUE_LIST) {
        all->types[i] = TYPE_BYTEA_ARRAY;
        all->values[i] = all->arrays[i] = encode_array(value, &all->lengths[i]);
        all->is_binary[i] = 1;
    } else if (value->kind == VALUE_NUMBERS) {
        all->types[i] = TYPE_BIGINT_ARRAY;
        all->values[i] = all->arrays[i] = numbers_between('{', value, '}');
    } else {
        write_number(all->numbers[i], value->kind == VALUE_LOCK ? lock_key_of(value->bytes) : value->number);
        all->types[i] = TYPE_BIGINT;
        all->values[i] = all->numbers[i];
    }
    return all->values[i];
}

bool parameters_read(parameters *all, const sql_query *query)
{
    *all = (parameters){0};
    bool complete = true;
    while (complete && all->count < VALUES_MAX && query->values[all->count].kind != VALUE_NONE) {
        complete = add_parameter(all, &query->values[all->count]);
    }
    return complete;
}

void parameters_free(parameters *all)
{
    for (int i = 0; i < all->count; i++) {
        free(all->arrays[i]);
    }
}
