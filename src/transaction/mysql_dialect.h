/* What the statements of a locked transaction on MySQL and MariaDB share. */
#ifndef ONELOCK_TRANSACTION_MYSQL_DIALECT_H
#define ONELOCK_TRANSACTION_MYSQL_DIALECT_H

#include "stores/mysql/layout.h"
#include "transaction/transaction.h"

/* read_only does not restrict every account, and from MariaDB 12 it is a word. */
#define IS_READ_ONLY "CONCAT(@@global.read_only) NOT IN ('0', 'OFF') OR @@global.innodb_read_only"
/* The same for MySQL only. It is quicker to evaluate. */
#define MYSQL_IS_READ_ONLY "@@global.read_only OR @@global.innodb_read_only"
/* Sets autocommit on the primary. On any other server the value is invalid, and the statement fails. */
#define AUTOCOMMIT_OR_FAIL(is_read_only, value)                                                              \
    "autocommit = IF(" is_read_only ", 'not the primary', '" value "')"
#define NO_AUTOCOMMIT_OR_FAIL AUTOCOMMIT_OR_FAIL(IS_READ_ONLY, "OFF")

/* An overflow. An invalid value would not do: the server evaluates the expression again for that error's
 * message, and a second GET_LOCK could take the lock. */
#define FAIL "9223372036854775807 + 1"

/* Runs two statements, the second only if the first succeeds. MariaDB gets them as one compound statement.
 * For MySQL, transaction_send splits the text. */
#define run_both(transaction, action, then, first, second, ...)                                              \
    transaction_send((transaction), (action), NULL, (then),                                                  \
                     is_mariadb(transaction) ? "BEGIN NOT ATOMIC " first "; " second "; END"                 \
                                             : first ";" second,                                             \
                     __VA_ARGS__)

/* The library does not depend on Connector/C's headers, which have most of these. */
enum {
    ER_CHECKREAD = 1020, /* MariaDB's serialization failure */
    ER_SERVER_SHUTDOWN = 1053,
    ER_TABLEACCESS_DENIED_ERROR = 1142,
    ER_COLUMNACCESS_DENIED_ERROR = 1143,
    ER_NO_SUCH_TABLE = 1146,
    ER_UNKNOWN_SYSTEM_VARIABLE = 1193,
    ER_LOCK_WAIT_TIMEOUT = 1205,
    ER_LOCK_DEADLOCK = 1213,
    ER_WRONG_VALUE_FOR_VAR = 1231,
    ER_OPTION_PREVENTS_STATEMENT = 1290,
    ER_SP_DOES_NOT_EXIST = 1305,
    ER_CANT_CHANGE_TX_CHARACTERISTICS = 1568,
    ER_DATA_OUT_OF_RANGE = 1690,
    ER_VARIABLE_NOT_SETTABLE_IN_TRANSACTION = 1766,
    ER_READ_ONLY_MODE = 1836,
    ER_CONNECTION_KILLED = 1927,
    CR_MIN_ERROR = 2000,
    CR_COMMANDS_OUT_OF_SYNC = 2014,
    CR_MAX_ERROR = 2999,
    ER_USER_LOCK_DEADLOCK = 3058,
    ER_LOCK_NOWAIT = 3572
};

enum {
    AUTOCOMMIT,
    IDLE_TIMEOUT,
    ROW_WAIT_TIMEOUT,
    STATEMENT_TIMEOUT,
    SETTING_COUNT,
    VALUE_SIZE = 32
};

typedef struct last_statement {
    char text[2 * ONELOCK_KEY_MAX + SETTING_COUNT * VALUE_SIZE + 256];
} last_statement;

typedef struct mysql_transaction {
    transaction base;
    mysql_flavor flavor;
    bool pipelines; /* on the fast path, the driver may send the last statement with the commit */
    last_statement after_commit;
    size_t locked;                            /* how many of the plan's names may be locked */
    char settings[SETTING_COUNT][VALUE_SIZE]; /* the original values; on the fast path, only AUTOCOMMIT */
    bool has_settings;
    bool is_read_only; /* when the settings were saved */
    bool has_tried_fast_path;
    bool is_on_fast_path;      /* one statement took the only lock, and changed only autocommit */
    bool needs_rollback;       /* a transaction may be open */
    bool needs_restore;        /* the settings may have been changed */
    int64_t wait_ms;           /* of the last try; 0 if no other may follow */
    onelock_status row_status; /* why the row was not locked */
    bool had_conflict;         /* in the function */
} mysql_transaction;

static inline mysql_transaction *own(transaction *transaction)
{
    return (mysql_transaction *)transaction;
}

static inline bool is_mariadb(transaction *transaction)
{
    return own(transaction)->flavor == FLAVOR_MARIADB;
}

static inline bool is_conflict(long long number)
{
    return number == ER_LOCK_DEADLOCK || number == ER_USER_LOCK_DEADLOCK || number == ER_CHECKREAD;
}

static inline bool is_zero(const char *setting)
{
    return setting[strspn(setting, "0.")] == '\0';
}

static inline const char *statement_timeout_name(transaction *transaction)
{
    return is_mariadb(transaction) ? "max_statement_time" : "max_execution_time";
}

/* Any text from the caller goes into a statement in this form. */
typedef struct hex {
    char text[2 * ONELOCK_KEY_MAX + 1];
} hex;

hex hex_of(const char *text);

/* The name that the server has for one of the plan's names. */
hex hex_lock_name(transaction *transaction, size_t index);

void roll_back_on_mysql(transaction *transaction, transaction_fn *then);

/* The stages before the function, in mysql_lock.c. */
transaction_stage lock_and_begin_on_mysql;
transaction_stage lock_row_on_mysql;
transaction_stage start_work_on_mysql;

/* The stages after the function, in mysql_commit.c. */
transaction_stage check_on_mysql;
transaction_stage commit_on_mysql;
transaction_stage clean_up_on_mysql;

#endif
