#include "zookeeper_peer.h"

static zhandle_t *client;

static void discard_log(const char *message)
{
    (void)message;
}

void peer_connect(void)
{
    peer_close();
    client =
        zookeeper_init2(TEXT("127.0.0.1:%d", the_port), NULL, TEST_TIMEOUT_MS, NULL, NULL, 0, discard_log);
    REQUIRE(client);
    EVENTUALLY(zoo_exists(client, "/", 0, NULL) == ZOK);
}

void peer_close(void)
{
    if (client) {
        zookeeper_close(client);
        client = NULL;
    }
}

text peer_create(const char *path, const char *data, int mode)
{
    text made = {""};
    assert_int_equal(zoo_create(client, path, data, (int)strlen(data), &ZOO_OPEN_ACL_UNSAFE, mode, made.bytes,
                                sizeof made.bytes),
                     ZOK);
    return made;
}

bool peer_may_create(const char *path)
{
    int code = zoo_create(client, path, "", 0, &ZOO_OPEN_ACL_UNSAFE, ZOO_EPHEMERAL, NULL, 0);
    REQUIRE(code == ZOK || code == ZBADARGUMENTS);
    return code == ZOK;
}

void peer_delete(const char *path)
{
    assert_int_equal(zoo_delete(client, path, -1), ZOK);
}

bool peer_exists(const char *path)
{
    int code = zoo_exists(client, path, 0, NULL);
    REQUIRE(code == ZOK || code == ZNONODE);
    return code == ZOK;
}

/* In one request, because an empty lock node may be deleted at any moment. */
int peer_count_children(const char *path)
{
    struct Stat node;
    int code = zoo_exists(client, path, 0, &node);
    REQUIRE(code == ZOK || code == ZNONODE);
    return code == ZOK ? node.numChildren : 0;
}

text peer_read(const char *path, struct Stat *stat)
{
    text data = {""};
    assert_int_equal(zoo_get(client, path, 0, data.bytes, &(int){sizeof data.bytes - 1}, stat), ZOK);
    return data;
}

text peer_only_child(const char *path)
{
    struct String_vector children;
    assert_int_equal(zoo_get_children(client, path, 0, &children), ZOK);
    REQUIRE(children.count == 1);
    text name;
    format_text(&name, "%s", children.data[0]);
    deallocate_String_vector(&children);
    return name;
}
