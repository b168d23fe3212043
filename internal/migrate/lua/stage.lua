-- Says how far an old partition has come. Every start after an upgrade runs it, so it is small. It writes nothing.
--
-- KEYS   meta
-- Reply  'absent', 'old', 'moving', 'arrived' or 'gone'

local meta = redis.pcall('HMGET', KEYS[1], 'format', 'migration')
return {(meta[1] == '1' or meta[1] == '2') and 'old' or meta[2] or meta[1] and 'gone' or 'absent'}
