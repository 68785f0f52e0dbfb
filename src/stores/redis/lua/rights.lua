-- Tests the other scripts' commands on a key, and runs none. Returns those that the account may not run, as ' +a +b',
-- those that the server lacks, as ' a b', and 1 if a token cannot be kept. Returns nil before Redis 7, which added
-- this check.
-- include valkey.lua
local key = ARGV[1]
local commands = {
    {'del', key}, {'get', key}, {'hdel', key, 'f'}, {'hexists', key, 'f'}, {'hget', key, 'f'}, {'hgetall', key},
    {'hincrby', key, 'f', '1'}, {'hscan', key, '0'}, {'hset', key, 'f', 'v'}, {'hmget', key, 'f'},
    {'lindex', key, '0'}, {'lpop', key}, {'lrange', key, '0', '0'}, {'lrem', key, '1', 'v'}, {'pexpire', key, '1'},
    {'pttl', key}, {'rpush', key, 'v'}, {'sadd', key, 'v'}, {'set', key, 'v'}, {'sismember', key, 'v'}, {'type', key},
}
if not rawget(redis, 'acl_check_cmd') then
    return nil
end
local denied, unknown = '', ''
for _, command in ipairs(commands) do
    local is_known, is_allowed = pcall(redis.acl_check_cmd, unpack(command))
    if not is_known then
        unknown = unknown .. ' ' .. command[1]
    elseif not is_allowed then
        denied = denied .. ' +' .. command[1]
    end
end
local cannot_keep = step_back_us
    and not (redis.acl_check_cmd('smembers', key) and redis.acl_check_cmd('srem', key, 'v'))
return {denied, unknown, cannot_keep and 1 or 0}
