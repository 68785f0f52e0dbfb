-- Returns {seconds, microseconds}. It is given a key, so that it runs on that key's server.
return redis.call('time')
