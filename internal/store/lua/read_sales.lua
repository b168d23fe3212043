-- Reads sales.
--
-- AFTER, HOW_MANY  to read the feed: a position in it, and the most sales to return. Without them:
-- FIELDS           for each sale its field, its settings' and that of its write-offs
-- Reply            for each sale: its ID, its position in the feed or 0, and what describe.lua adds

local AFTER, HOW_MANY = ARGV[3], ARGV[4]

cache_fields()

if AFTER then
  if not call('ZSCORE', SALES, '') then return redis.error_reply(UNSURE) end
  local page = call('ZRANGEBYSCORE', SALES, '(' .. AFTER, '+inf', 'WITHSCORES', 'LIMIT', '0', HOW_MANY)
  for i = 1, #page, 2 do
    reply[#reply + 1] = page[i]
    reply[#reply + 1] = page[i + 1]
    describe(page[i])
  end
end
for i = FIRST_FIELD, #fields, 3 do
  reply[#reply + 1] = sub(fields[i], 2)
  reply[#reply + 1] = '0'
  describe(sub(fields[i], 2))
end
return reply
