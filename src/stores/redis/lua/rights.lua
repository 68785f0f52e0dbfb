-- Returns those of the other scripts' commands that the account may not run on a key, as ' +a +b'. It runs none.
local key = ARGV[1]
local commands = {
    {'del', key}, {'get', key}, {'hdel', key, 'f'}, {'hexists', key, 'f'}, {'hget', key, 'f'}, {'hgetall', key},
    {'hincrby', key, 'f', '1'}, {'hscan', key, '0'}, {'hset', key, 'f', 'v'}, {'hmget', key, 'f'},
    {'lindex', key, '0'}, {'lpop', key}, {'lrange', key, '0', '0'}, {'lrem', key, '1', 'v'}, {'pexpire', key, '1'},
    {'pttl', key}, {'rpush', key, 'v'}, {'sadd', key, 'v'}, {'set', key, 'v'}, {'sismember', key, 'v'}, {'type', key},
}
local lacking = ''
-- Redis 6 cannot tell.
for _, command in ipairs(rawget(redis, 'acl_check_cmd') and commands or {}) do
    lacking = lacking .. (redis.acl_check_cmd(unpack(command)) and '' or ' +' .. command[1])
end
return lacking
