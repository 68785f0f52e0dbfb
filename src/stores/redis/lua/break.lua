-- Returns the broken hold's token, 1 for a foreign one, 0 if the key was free, or the type of what it left alone.
-- include shared.lua
local force = ARGV[1] == '1'

-- include queue.lua

local kind = call('type', lock).ok
local id, token = read_holder()
if kind == 'none' then
    return 0
elseif not id and not (force and (kind == 'hash' or kind == 'string')) then
    return kind
end
call('del', lock)
if id then
    tell(id, 'drop', '0', '0')
end
pass_on(now_ms())
return tonumber(token) or 1
