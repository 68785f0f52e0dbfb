/* The URL options of libpq, the JDBC drivers, SQLAlchemy's drivers, Rails, redis-py and go-redis. An option
 * that concerns security is dropped only if its value asks for nothing. */
#include "core/url_options.h"

#include <string.h>

/* clang-format off */
#define RENAME(theirs, name) {theirs, .ours = (name)}
#define DROP(theirs, its_value) {theirs, .value = (its_value)}
#define MAP(theirs, its_value, name, new_value) {theirs, its_value, name, .our_value = (new_value)}
#define REFUSE(theirs, advice) {theirs, .refusal = (advice)}
/* clang-format on */

/* Settings of the application's own connection pool. */
#define POOL_OPTIONS                                                                                         \
    " pool pool_size pool_timeout max_connections connection_limit checkout_timeout idle_timeout"            \
    " reaping_frequency reconnect "

static const option_rule postgres_rules[] = {
    RENAME("username", "user"),
    RENAME("database", "dbname"),
    RENAME("ApplicationName", "application_name"),
    RENAME("currentSchema", "schema"),
    RENAME("schema_search_path", "schema"),
    RENAME("search_path", "schema"),
    RENAME("gssEncMode", "gssencmode"),
    RENAME("channelBinding", "channel_binding"),
    MAP("targetServerType", "primary", "target_session_attrs", "read-write"),
    MAP("targetServerType", "master", "target_session_attrs", "read-write"),
    DROP("targetServerType", "any"),
    REFUSE("targetServerType", "locks are on the primary, so write targetServerType=primary"),
    /* As in libpq. In JDBC it is verify-full: see url_options.c. */
    MAP("ssl", "true", "sslmode", "require"),
    DROP("ssl", "false"),
    RENAME("ssl", "sslmode"),
    DROP("sslfactory", "org.postgresql.ssl.LibPQFactory"),
    REFUSE("sslfactory", "write sslmode=verify-full&sslrootcert=FILE, or sslmode=require to verify nothing"),
    REFUSE("sslpassword", "give sslkey= a key that has no passphrase"),
    REFUSE("service", "set PGSERVICE, and name no host in the URL"),
    {0},
};

static const client_options postgres = {
    POOL_OPTIONS
    "connect_timeout keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout "
    "client_encoding fallback_application_name load_balance_hosts sslcompression "
    "loginTimeout connectTimeout socketTimeout cancelSignalTimeout tcpKeepAlive tcpNoDelay prepareThreshold "
    "preparedStatementCacheQueries preparedStatementCacheSizeMiB reWriteBatchedInserts stringtype "
    "defaultRowFetchSize binaryTransfer autosave preferQueryMode assumeMinServerVersion loadBalanceHosts "
    "hostRecheckSeconds loggerLevel logUnclosedConnections useUnicode characterEncoding charSet "
    "prepared_statement_cache_size statement_cache_size async_fallback pgbouncer "
    "encoding prepared_statements statement_limit min_messages advisory_locks ",
    postgres_rules,
};

#define KEY_STORE_ADVICE "export it as PEM files, and give ssl-ca=, ssl-cert= and ssl-key="

static const option_rule mysql_rules[] = {
    RENAME("user", "user"),
    RENAME("username", "user"),
    RENAME("localSocket", "socket"),
    RENAME("sslca", "ssl-ca"),
    RENAME("serverSslCert", "ssl-ca"),
    RENAME("sslcapath", "ssl-capath"),
    RENAME("sslcert", "ssl-cert"),
    RENAME("sslkey", "ssl-key"),
    MAP("sslMode", "verify-full", "ssl-mode", "verify_identity"),
    MAP("sslMode", "verify-ca", "ssl-mode", "verify_ca"),
    MAP("sslMode", "trust", "ssl-mode", "required"),
    MAP("sslMode", "disable", "ssl-mode", "disabled"),
    RENAME("sslMode", "ssl-mode"),
    MAP("ssl_verify_identity", "true", "ssl-mode", "verify_identity"),
    MAP("ssl_check_hostname", "true", "ssl-mode", "verify_identity"),
    MAP("sslverify", "true", "ssl-mode", "verify_identity"),
    MAP("ssl_verify_cert", "true", "ssl-mode", "verify_ca"),
    MAP("verifyServerCertificate", "true", "ssl-mode", "verify_ca"),
    MAP("requireSSL", "true", "ssl-mode", "required"),
    MAP("useSSL", "true", "ssl-mode", "required"),
    MAP("useSSL", "false", "ssl-mode", "disabled"),
    MAP("ssl_disabled", "true", "ssl-mode", "disabled"),
    DROP("ssl_verify_identity", "false"),
    DROP("ssl_check_hostname", "false"),
    DROP("sslverify", "false"),
    DROP("ssl_verify_cert", "false"),
    DROP("verifyServerCertificate", "false"),
    DROP("requireSSL", "false"),
    DROP("ssl_disabled", "false"),
    DROP("allowPublicKeyRetrieval", "true"),
    REFUSE("allowPublicKeyRetrieval",
           "remove it, and write ssl-mode=verify_identity, which needs no such key"),
    REFUSE("trustCertificateKeyStoreUrl", KEY_STORE_ADVICE),
    REFUSE("clientCertificateKeyStoreUrl", KEY_STORE_ADVICE),
    {0},
};

static const client_options mysql = {
    POOL_OPTIONS
    "charset encoding collation use_unicode autocommit binary_prefix connect_timeout read_timeout "
    "write_timeout "
    "useUnicode characterEncoding characterSetResults connectionCollation serverTimezone connectionTimeZone "
    "forceConnectionTimeZoneToSession useTimezone useLegacyDatetimeCode useJDBCCompliantTimezoneShift "
    "zeroDateTimeBehavior autoReconnect failOverReadOnly maxReconnects connectTimeout socketTimeout "
    "tcpKeepAlive "
    "rewriteBatchedStatements cachePrepStmts prepStmtCacheSize prepStmtCacheSqlLimit useServerPrepStmts "
    "useLocalSessionState cacheResultSetMetadata cacheServerConfiguration elideSetAutoCommits "
    "maintainTimeStats "
    "allowMultiQueries tinyInt1isBit transformedBitIsBoolean nullCatalogMeansCurrent useInformationSchema "
    "useCursorFetch defaultFetchSize useAffectedRows useCompression createDatabaseIfNotExist "
    "prepared_statements ",
    mysql_rules,
};

static const option_rule redis_rules[] = {
    RENAME("username", "user"),
    DROP("ssl", "false"),
    REFUSE("ssl", "write rediss:// for TLS, and remove the option"),
    REFUSE("ssl_password", "give ssl_keyfile= a key that has no passphrase"),
    {0},
};

static const client_options redis = {
    POOL_OPTIONS "socket_timeout socket_connect_timeout socket_keepalive socket_read_size retry_on_timeout "
                 "health_check_interval decode_responses encoding encoding_errors client_name protocol "
                 "lib_name lib_version "
                 "dial_timeout read_timeout write_timeout max_retries min_idle_conns max_idle_conns ",
    redis_rules,
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

const client_options *client_options_of(const url *url)
{
    const char *scheme = url->scheme;
    if (starts_with(scheme, "postgres")) {
        return &postgres;
    }
    if (starts_with(scheme, "mysql") || starts_with(scheme, "mariadb")) {
        return &mysql;
    }
    return starts_with(scheme, "redis") || starts_with(scheme, "valkey") || starts_with(scheme, "unix")
               ? &redis
               : NULL;
}
