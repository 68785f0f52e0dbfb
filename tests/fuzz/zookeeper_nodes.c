/* The names and the data of ZooKeeper's nodes, and its status page. */
#include "fuzz/fuzz.h"
#include "stores/zookeeper/nodes.h"
#include "stores/zookeeper/status.h"

FUZZ(input)
{
    char name[NAME_LENGTH_MAX + 1];
    if (node_name_parse(input.at, input.left, name)) {
        char path[NODE_NAME_SIZE + 1];
        ENSURE(is_valid_path(path, (size_t)sprintf(path, "/%s", node_name_of(name).text)));
    }
    if (lock_name_parse(input.at, input.left, name) && has_alias(name)) {
        char path[NAME_LENGTH_MAX + 2];
        ENSURE(is_valid_path(path, (size_t)sprintf(path, "/%s", name)));
    }
    ENSURE(!is_valid_path(input.at, input.left) || !memchr(input.at, '\0', input.left));

    lineup line = lineup_parse(input.at, input.left, "_c_own");
    ENSURE(lies_within(line.first, input) && lies_within(line.own, input) && lies_within(line.ahead, input));
    ENSURE(!line.ahead.left || sequence_of(line.ahead) <= sequence_of(line.own));

    holder holder;
    ENSURE(!contender_parse(input.at, input.left, &holder) || (holder.pid >= 0 && !strchr(holder.host, ' ')));
    int64_t keep_ms;
    cursor payload;
    ENSURE(!result_parse(input.at, input.left, &keep_ms, &payload) ||
           (keep_ms >= 0 && lies_within(payload, input)));
    server_status status = status_parse(input.at, input.left);
    ENSURE(strlen(status.version) < sizeof status.version && status.transaction >= -1);
    ENSURE(status_number(input.at, input.left, "maxClientCnxns=") >= -1);
}
