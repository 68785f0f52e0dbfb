/* The dialect of MySQL and MariaDB: its errors, and the helpers that its stages share. */
#include "base/number.h"
#include "transaction/mysql_dialect.h"

#include <stdlib.h>

static bool is_read_only(int number, const char *message)
{
    return (number == ER_WRONG_VALUE_FOR_VAR && strstr(message, "not the primary")) ||
           number == ER_OPTION_PREVENTS_STATEMENT || number == ER_READ_ONLY_MODE;
}

static onelock_status describe_failure(transaction *transaction, const onelock_sql_reply *reply)
{
    int number = reply->code;
    if (is_read_only(number, reply->message)) {
        return transaction_not_primary(transaction);
    }
    onelock_status status = ONELOCK_FAILED;
    if (is_conflict(number)) {
        status = ONELOCK_DEADLOCK;
    } else if (number == ER_TABLEACCESS_DENIED_ERROR || number == ER_COLUMNACCESS_DENIED_ERROR) {
        status = ONELOCK_DENIED;
    } else if (number == CR_COMMANDS_OUT_OF_SYNC) {
        status = ONELOCK_INVALID;
    } else if ((number >= CR_MIN_ERROR && number <= CR_MAX_ERROR) || number == ER_CONNECTION_KILLED ||
               number == ER_SERVER_SHUTDOWN || reply->connection_lost) {
        status = ONELOCK_UNAVAILABLE;
        transaction->call.broken = true;
    }
    return error_set(&transaction->error, status, "%s", reply->message);
}

hex hex_of(const char *text)
{
    hex out;
    *write_hex(out.text, text, strlen(text)) = '\0';
    return out;
}

hex hex_lock_name(transaction *transaction, size_t index)
{
    lock_name name = lock_name_of(transaction->plan.names[index], own(transaction)->flavor);
    return hex_of(name.text);
}

void roll_back_on_mysql(transaction *transaction, transaction_fn *then)
{
    transaction_send(transaction, ONELOCK_SQL_ROLLBACK, NULL, then, "ROLLBACK AND NO CHAIN NO RELEASE");
}

static onelock_status read_version(transaction *transaction, const char *version, onelock_error *error)
{
    (void)error;
    own(transaction)->flavor = flavor_of(version);
    transaction->call.connection.single_statements = !is_mariadb(transaction);
    /* Aurora's version of MySQL 5.7 drops a pipelined statement. */
    own(transaction)->pipelines = transaction->call.connection.connection_id && !is_mariadb(transaction) &&
                                  strtol(version, NULL, 10) >= 8;
    return ONELOCK_OK;
}

/* The settings are saved later, so that the same statement can try a name. */
static void prepare(transaction *transaction)
{
    transaction_end_stage(transaction, ONELOCK_OK);
}

const transaction_dialect mysql_transaction_dialect = {
    sizeof(mysql_transaction), read_version,      describe_failure,    prepare,
    lock_and_begin_on_mysql,   lock_row_on_mysql, start_work_on_mysql, check_on_mysql,
    commit_on_mysql,           clean_up_on_mysql};
