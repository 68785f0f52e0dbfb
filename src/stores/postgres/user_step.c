/* Runs a step on the application's PGconn, for the driver's module and for libonelock-postgres. */
#include "stores/postgres/user_step.h"

#include "stores/postgres/connection.h"

#include <stdlib.h>

char *decode_bytea(const char *text, size_t *length)
{
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)text, length);
    char *string = bytes ? malloc(*length + 1) : NULL;
    if (string) {
        *(char *)mempcpy(string, bytes, *length) = '\0';
    }
    PQfreemem(bytes);
    return string;
}

onelock_sql_state transaction_state_of(const PGconn *pg)
{
    switch (PQtransactionStatus(pg)) {
    case PQTRANS_IDLE:
        return ONELOCK_SQL_IDLE;
    case PQTRANS_INTRANS:
        return ONELOCK_SQL_IN_TRANSACTION;
    case PQTRANS_INERROR:
        return ONELOCK_SQL_ABORTED;
    case PQTRANS_ACTIVE:
        return ONELOCK_SQL_IN_QUERY;
    default:
        return ONELOCK_SQL_STATE_UNKNOWN;
    }
}

static PGresult *execute(PGconn *pg, const onelock_sql_step *step)
{
    if (step->value_count == 0) {
        return PQexec(pg, step->text);
    }
    char numbers[STEP_VALUES_MAX][NUMBER_SIZE];
    const char *values[STEP_VALUES_MAX];
    int lengths[STEP_VALUES_MAX];
    int is_binary[STEP_VALUES_MAX];
    for (size_t i = 0; i < step->value_count; i++) {
        const onelock_sql_value *value = &step->values[i];
        write_number(numbers[i], value->number);
        values[i] = value->type == ONELOCK_SQL_NUMBER ? numbers[i] : value->bytes;
        lengths[i] = (int)value->size;
        is_binary[i] = value->type == ONELOCK_SQL_BYTES;
    }
    return PQexecParams(pg, step->text, (int)step->value_count, NULL, values, lengths, is_binary, 0);
}

/* No step on PostgreSQL needs more than the first row. */
typedef struct first_row {
    const char *cells[ONELOCK_SQL_COLUMNS_MAX];
    char *decoded[ONELOCK_SQL_COLUMNS_MAX];
} first_row;

static void read_first_row(const PGresult *result, first_row *row, onelock_sql_reply *reply)
{
    reply->cells = row->cells;
    reply->row_count = 1;
    reply->column_count = ONELOCK_SQL_COLUMNS_MAX;
    for (int i = 0; i < PQnfields(result) && i < ONELOCK_SQL_COLUMNS_MAX; i++) {
        row->cells[i] = PQgetvalue(result, 0, i);
        if (PQftype(result, i) == TYPE_BYTEA) {
            row->cells[i] = row->decoded[i] = decode_bytea(row->cells[i], &(size_t){0});
        }
        if (!row->cells[i]) {
            reply->message = "out of memory";
            reply->sqlstate = "53200";
        }
    }
}

const onelock_sql_step *run_user_step(void *pg, const onelock_sql_step *step, onelock_sql_call *call,
                                      next_step_fn *next)
{
    PGresult *result = execute(pg, step);
    onelock_sql_reply reply = {sizeof reply, .state = transaction_state_of(pg)};
    first_row row = {0};
    if (PQresultStatus(result) != PGRES_COMMAND_OK && PQresultStatus(result) != PGRES_TUPLES_OK) {
        reply.sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
        reply.message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
        reply.message = reply.message ? reply.message : PQerrorMessage(pg);
        reply.connection_lost = PQstatus(pg) != CONNECTION_OK;
    } else if (PQntuples(result) > 0) {
        read_first_row(result, &row, &reply);
    }
    step = next(call, &reply);
    for (size_t i = 0; i < ONELOCK_SQL_COLUMNS_MAX; i++) {
        free(row.decoded[i]);
    }
    PQclear(result);
    return step;
}
