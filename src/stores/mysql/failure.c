/* From an error number to an outcome. */
#include "base/error.h"
#include "stores/mysql/link.h"

#include <errmsg.h>
#include <mysqld_error.h>
#include <string.h>

/* MySQL's own, which this client's headers lack. */
enum {
    MYSQL_ACCOUNT_LOCKED = 3118,
    MYSQL_TLS_REQUIRED = 3159,
    MYSQL_IDLE_TOO_LONG = 4031
};

static const struct {
    unsigned number;
    onelock_status status;
    sql_outcome outcome;
} known[] = {
    {ER_LOCK_DEADLOCK, ONELOCK_UNAVAILABLE, SQL_CONFLICT},
    {ER_TABLE_DEF_CHANGED, ONELOCK_UNAVAILABLE, SQL_CONFLICT},
    {ER_NO_SUCH_TABLE, ONELOCK_UNAVAILABLE, SQL_NO_TABLE},
    /* The connection that a KILL was meant for has ended by itself. */
    {ER_NO_SUCH_THREAD, ONELOCK_OK, SQL_DONE},
    {ER_ACCESS_DENIED_ERROR, ONELOCK_DENIED, SQL_REFUSED},
    {ER_ACCESS_DENIED_NO_PASSWORD_ERROR, ONELOCK_DENIED, SQL_REFUSED},
    {ER_DBACCESS_DENIED_ERROR, ONELOCK_DENIED, SQL_REFUSED},
    {ER_TABLEACCESS_DENIED_ERROR, ONELOCK_DENIED, SQL_REFUSED},
    {ER_COLUMNACCESS_DENIED_ERROR, ONELOCK_DENIED, SQL_REFUSED},
    {ER_SPECIFIC_ACCESS_DENIED_ERROR, ONELOCK_DENIED, SQL_REFUSED},
    {ER_KILL_DENIED_ERROR, ONELOCK_DENIED, SQL_REFUSED},
    {ER_HOST_NOT_PRIVILEGED, ONELOCK_DENIED, SQL_REFUSED},
    {ER_MUST_CHANGE_PASSWORD, ONELOCK_DENIED, SQL_REFUSED},
    {ER_MUST_CHANGE_PASSWORD_LOGIN, ONELOCK_DENIED, SQL_REFUSED},
    {ER_ACCOUNT_HAS_BEEN_LOCKED, ONELOCK_DENIED, SQL_REFUSED},
    {MYSQL_ACCOUNT_LOCKED, ONELOCK_DENIED, SQL_REFUSED},
    {MYSQL_TLS_REQUIRED, ONELOCK_DENIED, SQL_REFUSED},
    {ER_BAD_DB_ERROR, ONELOCK_INVALID, SQL_REFUSED},
    {ER_WRONG_DB_NAME, ONELOCK_INVALID, SQL_REFUSED},
    {ER_NO_DB_ERROR, ONELOCK_INVALID, SQL_REFUSED},
    {ER_TRUNCATED_WRONG_VALUE_FOR_FIELD, ONELOCK_INVALID, SQL_REFUSED},
    {ER_INVALID_CHARACTER_STRING, ONELOCK_INVALID, SQL_REFUSED},
    {ER_PARSE_ERROR, ONELOCK_UNSUPPORTED, SQL_REFUSED},
    {ER_BAD_FIELD_ERROR, ONELOCK_UNSUPPORTED, SQL_REFUSED},
    {ER_NOT_SUPPORTED_YET, ONELOCK_UNSUPPORTED, SQL_REFUSED},
    {ER_UNKNOWN_SYSTEM_VARIABLE, ONELOCK_UNSUPPORTED, SQL_REFUSED},
    {ER_BINLOG_STMT_MODE_AND_ROW_ENGINE, ONELOCK_UNSUPPORTED, SQL_REFUSED},
    {CR_AUTH_PLUGIN_CANNOT_LOAD, ONELOCK_UNSUPPORTED, SQL_BROKEN},
    {CR_OUT_OF_MEMORY, ONELOCK_EXHAUSTED, SQL_BROKEN},
    {ER_CONNECTION_KILLED, ONELOCK_UNAVAILABLE, SQL_BROKEN},
    {ER_SERVER_SHUTDOWN, ONELOCK_UNAVAILABLE, SQL_BROKEN},
    {MYSQL_IDLE_TOO_LONG, ONELOCK_UNAVAILABLE, SQL_BROKEN},
};

/* One number covers a link that broke, which may pass, and a server that is not to be trusted, which will
 * not. */
static bool is_distrust(const char *message)
{
    return strcasestr(message, "certificate") || strcasestr(message, "verif") ||
           strstr(message, "does not support");
}

sql_outcome link_failure(MYSQL *mysql, onelock_error *error)
{
    unsigned number = mysql_errno(mysql);
    bool from_client =
        (number >= CR_MIN_ERROR && number <= CR_MAX_ERROR) || number >= CER_MIN_ERROR || number == 0;
    onelock_status status = ONELOCK_UNAVAILABLE;
    sql_outcome outcome = from_client ? SQL_BROKEN : SQL_REFUSED;
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (known[i].number == number) {
            status = known[i].status;
            outcome = known[i].outcome;
        }
    }
    if (number == CR_SSL_CONNECTION_ERROR && is_distrust(mysql_error(mysql))) {
        status = ONELOCK_DENIED;
    }
    error_format(error, status, 0, "%.300s (error %u)%s", mysql_error(mysql), number,
                 number == ER_NO_DB_ERROR ? ": name one in the URL, as in mysql://HOST/DATABASE" : "");
    return outcome;
}
