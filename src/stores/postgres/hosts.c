/* From libpq's lists of hosts, addresses and ports to the hosts that we try. */
#include "base/error.h"
#include "stores/postgres/link.h"

#include <stdlib.h>

#define DEFAULT_PORT "5432"

/* A copy of the setting, or of what libpq takes from its variables or a service file. NULL when out of
 * memory.
 */
static char *copy_list(const sql_settings *settings, const PQconninfoOption *defaults, const char *name)
{
    const char *value = settings_get(settings, name);
    for (; !value && defaults->keyword; defaults++) {
        value = strcmp(defaults->keyword, name) == 0 ? defaults->val : NULL;
    }
    return strdup(value ? value : "");
}

static size_t count_items(const char *list)
{
    size_t count = *list != '\0';
    for (; *list; list++) {
        count += *list == ',';
    }
    return count;
}

static const char *next_item(char **list)
{
    return *list ? strsep(list, ",") : "";
}

static onelock_status add_each(sql_settings *settings, char *names, char *addresses, char *ports,
                               onelock_error *error)
{
    size_t count = *addresses ? count_items(addresses) : *names ? count_items(names) : 1;
    bool has_one_port = count_items(ports) <= 1;
    if ((*names && count_items(names) != count) || (!has_one_port && count_items(ports) != count)) {
        return error_set(error, ONELOCK_INVALID,
                         "the lists of hosts, addresses and ports differ in length: check the URL, PGHOST, "
                         "PGHOSTADDR and PGPORT");
    }
    onelock_status status = ONELOCK_OK;
    for (size_t i = 0; i < count && status == ONELOCK_OK; i++) {
        const char *name = next_item(&names);
        const char *address = next_item(&addresses);
        const char *port = has_one_port ? ports : next_item(&ports);
        /* No host at all is libpq's default socket. */
        bool is_socket = !*address && (!*name || *name == '/' || *name == '@');
        const char *reached_at = *address ? address : name;
        status = settings_add_host(settings, name, is_socket ? NULL : reached_at, *port ? port : DEFAULT_PORT,
                                   error);
    }
    return status;
}

onelock_status list_hosts(sql_settings *settings, onelock_error *error)
{
    PQconninfoOption *defaults = PQconndefaults();
    if (!defaults) {
        return error_no_memory(error);
    }
    char *names = copy_list(settings, defaults, "host");
    char *addresses = copy_list(settings, defaults, "hostaddr");
    char *ports = copy_list(settings, defaults, "port");
    onelock_status status = names && addresses && ports ? add_each(settings, names, addresses, ports, error)
                                                        : error_no_memory(error);
    free(names);
    free(addresses);
    free(ports);
    PQconninfoFree(defaults);
    return status;
}
