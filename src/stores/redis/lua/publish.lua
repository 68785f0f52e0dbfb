-- Redisson's waiters sleep until they receive exactly this message. An account may lack the right to publish it.
local function publish_release()
    local tagged = string.find(LOCK, '{', 1, true) and LOCK or '{' .. LOCK .. '}'
    redis.pcall('publish', 'redisson_lock__channel:' .. tagged, '0')
    if ARGV[#ARGV] == 'sharded' then
        redis.pcall('spublish', 'redisson_lock__channel:' .. tagged, '0')
    end
end
