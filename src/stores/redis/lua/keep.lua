-- The key's last token is kept for a short time if the clock may not have passed it. It is in the set of ended claims.
local function read_kept_token()
    local highest = 0
    -- On Valkey a token is seldom too low, so an account that lacks the right is not refused.
    local members = is_dragonfly and redis.call('smembers', ENDED) or redis.pcall('smembers', ENDED)
    for _, member in ipairs(members) do
        highest = math.max(highest, tonumber(string.match(member, '^%d+$') or 0))
    end
    return highest
end

local function keep_token(token)
    local kept = read_kept_token()
    if token > kept then
        redis.call('sadd', ENDED, string.format('%.0f', token))
        redis.pcall('srem', ENDED, string.format('%.0f', kept))
    end
    if redis.call('pttl', ENDED) < 100 then
        redis.call('pexpire', ENDED, '100')
    end
end
