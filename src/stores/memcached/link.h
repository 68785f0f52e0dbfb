/* One connection to memcached, used by one thread at a time. */
#ifndef ONELOCK_STORES_MEMCACHED_LINK_H
#define ONELOCK_STORES_MEMCACHED_LINK_H

#include "net/endpoint.h"
#include "stores/memcached/reply.h"

typedef struct buffer {
    char *bytes;
    size_t size;
    size_t capacity;
} buffer;

/* Tells one server process from another. */
typedef struct server_id {
    int64_t started; /* by its clock, in Unix seconds */
    int64_t pid;
} server_id;

static inline bool same_server(server_id one, server_id other)
{
    return one.started == other.started && one.pid == other.pid;
}

typedef struct memcached_link {
    int fd;
    bool out_of_memory; /* `out` lacks something, and must not be sent */
    buffer out;
    buffer in;
    size_t consumed; /* of `in` */
    nanos last_used;

    server_id server;
    int64_t greeted;  /* by the server's clock, in Unix seconds */
    nanos greeted_at; /* the same moment, by ours */
} memcached_link;

/* `login` is "USER PASSWORD", or NULL. `error` is not NULL. */
onelock_status link_open(endpoint *endpoint, const char *login, nanos deadline, memcached_link **link,
                         onelock_error *error);
void link_close(memcached_link *link);

/* These only add to what link_flush sends. */
void link_write(memcached_link *link, cursor bytes);
void link_text(memcached_link *link, const char *text);
/* After `before`. */
void link_number(memcached_link *link, const char *before, int64_t number);

/* After a failure of either, the link can only be closed. The reply lasts until the next read. */
onelock_status link_flush(memcached_link *link, nanos deadline, onelock_error *error);
onelock_status link_read(memcached_link *link, reply *reply, nanos deadline, onelock_error *error);

/* Gives back the memory that a large value needed. */
void link_trim(memcached_link *link);

/* The server's time in Unix seconds, up to three behind. */
int64_t link_server_time(const memcached_link *link);

bool is_out_of_memory(const reply *reply);

/* For a reply that is an error, or not one that its command gets. */
onelock_status describe_refusal(const reply *reply, onelock_error *error);

#endif
