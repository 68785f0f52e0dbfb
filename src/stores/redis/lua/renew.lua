-- Returns 1 if the claim's field is still there, else 0.
if redis.pcall('hexists', KEYS[1], ARGV[1]) == 1 then
    return redis.call('pexpire', KEYS[1], ARGV[2])
end
return 0
