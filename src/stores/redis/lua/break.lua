-- Returns an exclusive hold's token, 1 for any other hold, 0 if the key was free, or the type of a foreign key that
-- was not removed.
-- include publish.lua
-- include time.lua
-- include grant.lua
-- include now.lua
-- include valkey.lua
-- include keep.lua
-- include token.lua
-- include holders.lua
-- include role.lua
-- include notify.lua
-- include queue.lua

local force = ARGV[1] == '1'
local holders = read_holders()
local kind = redis.call('type', LOCK).ok
if not holders.mode then
    return 0
elseif holders.mode == 'foreign' and not (force and (kind == 'hash' or kind == 'string')) then
    return kind
end
redis.call('del', LOCK)
if step_back_us and holders.mode == 'x' then
    -- The number of handovers is not known here, but their tokens are below a time that the clock has shown.
    keep_token(math.max(time_text + step_back_us, tonumber(holders[1].token)))
end
for _, holder in ipairs(holders) do
    notify(holder.id, 'drop', '0', '0')
end
if not grant_or_clear({}) then
    publish_release(release_channel)
end
return holders.mode == 'x' and tonumber(holders[1].token) or 1
