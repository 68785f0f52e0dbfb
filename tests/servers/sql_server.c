#include "servers/sql_server.h"

#include "harness/process.h"

sql_server the_sql_server;
bool sql_servers_sync;

text sql_text(const char *format, ...)
{
    char statement[4096];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(statement, sizeof statement, format, arguments);
    va_end(arguments);
    REQUIRE(length < (int)sizeof statement);
    return the_sql_server.run(statement);
}

static void *used_connections[1024];
static size_t used_count;

void sql_use_up_connections(void)
{
    while ((used_connections[used_count] = the_sql_server.try_connect())) {
        REQUIRE(++used_count < COUNT_OF(used_connections));
    }
}

void sql_free_connections(void)
{
    while (used_count > 0) {
        the_sql_server.disconnect(used_connections[--used_count]);
    }
    /* The server takes a moment to end them. */
    void *connection = NULL;
    EVENTUALLY((connection = the_sql_server.try_connect()));
    the_sql_server.disconnect(connection);
}

pid_t sql_node_run(const sql_node *node, const char *const *argv)
{
    const char *all[48] = {NULL};
    size_t count = 0;
    for (; *argv; argv++) {
        all[count++] = *argv;
    }
    for (const char *const *option = node->options; option && *option; option++) {
        all[count++] = *option;
    }
    return server_start(all);
}

static void make_certificate(const char *directory, const char *name, bool is_authority)
{
    /* An authority's arguments end before those that name a signer. */
    /* clang-format off */
    server_prepare((const char *[]){
        "openssl", "req", "-x509", "-nodes", "-days", "2", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
        "-subj", TEXT("/CN=%s", is_authority ? name : "localhost"),
        "-keyout", TEXT("%s/%s.key", directory, name), "-out", TEXT("%s/%s.crt", directory, name),
        is_authority ? NULL : "-CA", TEXT("%s/ca.crt", directory), "-CAkey", TEXT("%s/ca.key", directory),
        "-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE", NULL});
    /* clang-format on */
}

text tls_file(const char *name)
{
    text directory = server_directory("tls");
    if (access(TEXT("%s/server.crt", directory.bytes), F_OK) != 0) {
        make_certificate(directory.bytes, "ca", true);
        make_certificate(directory.bytes, "stranger", true);
        make_certificate(directory.bytes, "server", false);
    }
    text path;
    format_text(&path, "%s/%s", directory.bytes, name);
    return path;
}
