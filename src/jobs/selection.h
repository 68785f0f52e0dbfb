/* The jobs that a call is about. A call reads or changes them a page at a time, so that no request takes
 * longer on a larger table. */
#ifndef ONELOCK_JOBS_SELECTION_H
#define ONELOCK_JOBS_SELECTION_H

#include "jobs/queue.h"

typedef struct selection {
    queue queue;
    stored_type first_type;
    stored_type last_type;
    onelock_job_state first_state;
    onelock_job_state last_state;
    int64_t first_id; /* of the current page */
    int64_t last_id;
    bool is_last_page;
} selection;

/* Selects the jobs of that type, or with NULL of every type, in every state. After a success, call
 * queue_leave. */
onelock_status selection_begin(selection *selection, onelock_store *store, const char *type,
                               onelock_error *error);

/* Moves to the ids of the table's next `size` jobs. */
onelock_status selection_next_page(selection *selection, int64_t size, onelock_error *error);

sql_query selection_query(const selection *selection, sql_statement statement);

onelock_status describe_missing_job(int64_t id, onelock_error *error);

#endif
