-- 'master' or 'slave'; nil if the account may not run INFO.
local function read_role()
    local info = redis.pcall('info', 'replication')
    return type(info) == 'string' and string.match(info, 'role:(%a+)') or nil
end
