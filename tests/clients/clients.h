/* What the cases about the SQL stores' connections share. */
#ifndef ONELOCK_TESTS_CLIENTS_CLIENTS_H
#define ONELOCK_TESTS_CLIENTS_CLIENTS_H

#include "jobs/fixture.h"
#include "stores/sql_cases.h"
#include "transaction/client.h"

#define ACCOUNT SQL_USER ":" SQL_PASSWORD
#define FIRST_ADDRESS "127.0.0.1"
#define SECOND_ADDRESS "127.0.0.2"

/* ---- names.c ---- */

/* From now on, this process resolves `name` to those addresses, which have spaces between them. It replaces
 * the last such name. */
void name_resolves_to(const char *name, const char *addresses);

/* ---- second_server.c ---- */

/* A read-only server on SECOND_ADDRESS, with the first one's port, account and database, and new at each
 * call. On PostgreSQL it is a replica. On MySQL it is empty, and has a binary log of statements. */
void second_server_start(void);
void second_server_promote(void);

#endif
