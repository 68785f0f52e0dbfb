-- Dragonfly's clock counts whole milliseconds, so there each token is kept.
local function new_token()
    if not (is_dragonfly or step_back_us) then
        return time_text
    end
    local token = math.max(tonumber(time_text), read_kept_token() + 1)
    if is_dragonfly then
        keep_token(token)
    end
    return string.format('%.0f', token)
end
