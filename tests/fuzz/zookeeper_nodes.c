/* The names and the data of ZooKeeper's nodes, and the replies to four-letter commands. */
#include "fuzz/fuzz.h"
#include "stores/zookeeper/four_letter.h"
#include "stores/zookeeper/layout.h"

FUZZ(input)
{
    char name[NAME_LENGTH_MAX + 1];
    if (node_name_parse(input, name)) {
        char path[NODE_NAME_SIZE + 1];
        ENSURE(is_valid_path(path, (size_t)sprintf(path, "/%s", node_name_of(name).text)));
    }
    if (lock_name_parse(input, name) && has_alias(name)) {
        char path[NAME_LENGTH_MAX + 2];
        ENSURE(is_valid_path(path, (size_t)sprintf(path, "/%s", name)));
    }
    ENSURE(!is_valid_path(input.at, input.left) || !memchr(input.at, '\0', input.left));

    node_queue queue = node_queue_parse(input, "_c_own");
    ENSURE(lies_within(queue.first, input) && lies_within(queue.own, input) &&
           lies_within(queue.ahead, input));
    ENSURE(!queue.ahead.left || sequence_of(queue.ahead) <= sequence_of(queue.own));

    holder holder;
    ENSURE(!entry_data_parse(input, &holder) || (holder.pid >= 0 && !strchr(holder.host, ' ')));
    int64_t keep_ms;
    cursor payload;
    ENSURE(!record_data_parse(input, &keep_ms, &payload) || (keep_ms >= 0 && lies_within(payload, input)));
    server_info info = server_parse_info(input);
    ENSURE(strlen(info.version) < sizeof info.version && info.zxid >= -1);
    ENSURE(server_parse_number(input, "maxClientCnxns=") >= -1);
}
