-- Dragonfly's clock counts whole milliseconds, so the last token is kept until the clock has passed it.
local function new_token()
    if not is_dragonfly then
        return time_text
    end
    local least = tonumber(time_text)
    for _, member in ipairs(redis.call('smembers', ENDED)) do
        if string.find(member, '^%d+$') then
            least = math.max(least, tonumber(member) + 1)
            redis.call('srem', ENDED, member)
        end
    end
    local token = string.format('%.0f', least)
    redis.call('sadd', ENDED, token)
    if redis.call('pttl', ENDED) < 100 then
        redis.call('pexpire', ENDED, '100')
    end
    return token
end
