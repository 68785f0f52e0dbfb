/* A query's values, in the forms that libpq takes. */
#ifndef ONELOCK_STORES_POSTGRES_PARAMETERS_H
#define ONELOCK_STORES_POSTGRES_PARAMETERS_H

#include "driver/sql_query.h"

#include <libpq-fe.h>
#include <stdbool.h>

enum {
    TYPE_BYTEA = 17,
    TYPE_BIGINT = 20,
    TYPE_BYTEA_ARRAY = 1001,
    TYPE_BIGINT_ARRAY = 1016
};

typedef struct parameters {
    int count;
    Oid types[VALUES_MAX];
    const char *values[VALUES_MAX];
    int lengths[VALUES_MAX];
    int is_binary[VALUES_MAX];
    char numbers[VALUES_MAX][NUMBER_SIZE];
    char *arrays[VALUES_MAX];
} parameters;

/* False when out of memory. parameters_free follows either way. */
bool parameters_read(parameters *all, const sql_query *query);
void parameters_free(parameters *all);

#endif
