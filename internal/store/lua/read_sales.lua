-- Reads sales.
--
-- AFTER, HOW_MANY  to read the feed: a position in it, and the most sales to return. Without them:
-- FIELDS           for each sale its field, its settings' and that of its write-offs
-- Reply            OK, or POSTPONED if more sales may follow; then for each sale its ID, its position in the feed or 0,
--                  and what describe.lua adds

local AFTER, HOW_MANY = ARGV[3], ARGV[4]

cache_fields()
local quotas_left = 2048 -- after which sales are left out, so that no run keeps Redis busy for long
reply[4] = OK

local function add_sale(id, position)
  if quotas_left <= 0 then
    reply[4] = POSTPONED
    return
  end
  reply[#reply + 1] = id
  reply[#reply + 1] = position
  quotas_left = quotas_left - describe(id)
end

if AFTER then
  if not call('ZSCORE', SALES, '') then return redis.error_reply(UNSURE) end
  local page = call('ZRANGEBYSCORE', SALES, '(' .. AFTER, '+inf', 'WITHSCORES', 'LIMIT', '0', HOW_MANY)
  if #page == 2 * HOW_MANY then reply[4] = POSTPONED end
  for i = 1, #page, 2 do add_sale(page[i], page[i + 1]) end
end
for i = FIRST_FIELD, #fields, 3 do add_sale(sub(fields[i], 2), '0') end
return reply
