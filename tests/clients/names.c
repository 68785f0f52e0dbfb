/* Replaces getaddrinfo for the whole process, so that cases can give a name several loopback addresses. */
#include "clients/clients.h"

#include <dlfcn.h>
#include <netdb.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static text the_name;
static text the_addresses;

void name_resolves_to(const char *name, const char *addresses)
{
    pthread_mutex_lock(&mutex);
    format_text(&the_name, "%s", name);
    format_text(&the_addresses, "%s", addresses);
    pthread_mutex_unlock(&mutex);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *port,
                                                       const struct addrinfo *hints, struct addrinfo **list)
{
    __typeof__(getaddrinfo) *resolve;
    *(void **)&resolve = dlsym(RTLD_NEXT, "getaddrinfo");
    pthread_mutex_lock(&mutex);
    bool is_ours = name && strcmp(name, the_name.bytes) == 0 && !(hints && hints->ai_flags & AI_NUMERICHOST);
    text addresses = the_addresses;
    pthread_mutex_unlock(&mutex);
    if (!is_ours) {
        return resolve(name, port, hints, list);
    }
    /* glibc frees a list item by item, so lists can be joined. */
    int failure = 0;
    for (char *rest = addresses.bytes; rest && !failure;) {
        failure = resolve(strsep(&rest, " "), port, hints, list);
        while (!failure && *list) {
            list = &(*list)->ai_next;
        }
    }
    return failure;
}
