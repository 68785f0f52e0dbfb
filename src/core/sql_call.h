/* What all calls of <onelock/statements.h> share. A call is a chain of handlers: each one sets the next step,
 * and names the handler for that step's reply. */
#ifndef ONELOCK_CORE_SQL_CALL_H
#define ONELOCK_CORE_SQL_CALL_H

#include "base/buffer.h"
#include "driver/job_queue.h"

typedef void reply_handler(void *data, const onelock_sql_reply *reply);

typedef struct sql_call_type {
    /* Sets the next step, or leaves the current one. */
    void (*cancel)(onelock_sql_call *call);
    /* Ends the call at once, with no further statement. */
    void (*fail)(onelock_sql_call *call, const onelock_error *cause);
    /* Frees what the larger struct points to. */
    void (*destroy)(onelock_sql_call *call);
} sql_call_type;

/* The first member of a larger struct. */
struct onelock_sql_call {
    const sql_call_type *type;
    onelock_sql_connection connection; /* without its server_version */
    database_kind kind;
    onelock_store *store; /* retained; or NULL */

    const onelock_sql_reply *reply; /* while it is being handled; otherwise NULL */
    onelock_sql_state state;        /* of the connection's transaction, after the last step */
    bool broken;                    /* the connection cannot be used any more */

    onelock_sql_step step;
    reply_handler *handler;
    void *handler_data;
    buffer text;
    onelock_sql_value values[STEP_VALUES_MAX];
};

/* Checks a binding's arguments, and copies its connection. */
onelock_status read_sql_connection(const onelock_sql_connection *given, onelock_sql_connection *connection,
                                   onelock_sql_call **call, onelock_error *error);

/* A zeroed struct of `size` bytes, which is the data of `start`. NULL when out of memory. */
void *sql_call_new(size_t size, const sql_call_type *type, const onelock_sql_connection *connection,
                   onelock_store *store, reply_handler *start);

/* For a step that has no statement. */
void sql_call_ask(onelock_sql_call *call, onelock_sql_action action, reply_handler *handler, void *data);

/* If there are `values`, then $1 to $10 in the text refer to them. The text and the bytes of the values must
 * last until the reply. */
void sql_call_run(onelock_sql_call *call, onelock_sql_action action, const char *text,
                  const onelock_sql_value *values, reply_handler *handler, void *data);

void sql_call_end(onelock_sql_call *call, onelock_status status, const onelock_error *error);
void sql_call_out_of_memory(onelock_sql_call *call);

/* "" for NULL, and for a cell that the reply does not have. */
const char *reply_cell(const onelock_sql_reply *reply, size_t row, size_t column);

onelock_status reply_lacks_row(onelock_error *error);

#endif
