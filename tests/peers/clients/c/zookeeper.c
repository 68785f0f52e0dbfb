/* Creating an ephemeral node at the key's path, and deleting it. */
#include "client.h"

#include <zookeeper/zookeeper.h>

static zhandle_t *session;

static void check(int result)
{
    if (result != ZOK) {
        errx(1, "ZooKeeper: %s", zerror(result));
    }
}

static void open_session(const char *address)
{
    zoo_set_debug_level(ZOO_LOG_LEVEL_ERROR);
    session = zookeeper_init(address, NULL, 30000, NULL, NULL, 0);
    check(session ? zoo_exists(session, "/", 0, NULL) : ZBADARGUMENTS);
}

static void *create_node(const char *path, bool wait)
{
    (void)wait;
    int result = zoo_create(session, path, NULL, -1, &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL, NULL, 0);
    if (result == ZNODEEXISTS) {
        return NULL;
    }
    check(result);
    return session;
}

static void delete_node(const char *path, void *hold)
{
    check(zoo_delete(hold, path, -1));
}

static void close_session(void)
{
    zookeeper_close(session);
}

const client bare_zookeeper = {"bare-zookeeper", open_session, create_node, delete_node,
                               .close = close_session};
