-- Reads the queue, the parked orders, or what is due.
--
-- WHAT  'entries'  whole ones from FROM to TO, as XRANGE takes them, with at most ROOM orders unless the first has more.
--                  The reply has each one's ID, and its events, joined by NUL.
--       'state'    The reply has how many orders are queued and parked; the last number in PARKED; the IDs of the oldest
--                  and the newest entry, or ''; and the oldest's events if its ID is ahead of the clock.
--       'parked'   up to ROOM whose numbers are above FROM and up to TO. The reply has each one's number, name and value.
--       'not_due'  The further arguments are blocks. The reply has those that DUE lacks.

local WHAT, FROM, TO, ROOM = ARGV[3], ARGV[4], ARGV[5], ARGV[6]
local ENTRIES_AT_A_TIME = 8 -- one may have hundreds of orders

local function add(text) reply[#reply + 1] = text or '' end

if WHAT == 'entries' then
  local from, room = FROM, ROOM + 0
  repeat
    local entries = call('XRANGE', QUEUE, from, TO, 'COUNT', ENTRIES_AT_A_TIME)
    for _, entry in ipairs(entries) do
      room = room - (tonumber(entry[2][1]) or 1)
      if room < 0 and reply[4] then return reply end
      add(entry[1])
      add(entry[2][2])
      from = '(' .. entry[1]
    end
  until #entries < ENTRIES_AT_A_TIME
elseif WHAT == 'state' then
  if call('EXISTS', QUEUE, PARKED) < 2 then return redis.error_reply(UNSURE) end
  local entries, parked = call('XLEN', QUEUE), call('HMGET', STATE, '#parked', '#parked_ever')
  add(format('%d', entries > 0 and math.max(entries, tonumber(depth, 16)) or 0))
  add(parked[1])
  add(parked[2])
  if entries > 0 then
    local oldest = call('XRANGE', QUEUE, '-', '+', 'COUNT', '1')[1]
    add(oldest[1])
    add(call('XREVRANGE', QUEUE, '+', '-', 'COUNT', '1')[1][1])
    add(match(oldest[1], '^%d+') + 0 > now and oldest[2][2])
  end
elseif WHAT == 'not_due' then
  for i = 4, #ARGV do
    if not call('ZSCORE', DUE, ARGV[i]) then add(ARGV[i]) end
  end
else
  if not call('ZSCORE', PARKED, '') then return redis.error_reply(UNSURE) end
  local page = call('ZRANGEBYSCORE', PARKED, '(' .. FROM, TO, 'WITHSCORES', 'LIMIT', '0', ROOM)
  for i = 1, #page, 2 do
    add(page[i + 1])
    add(page[i])
    add(call('HGET', STATE, PARKED_ORDER .. page[i]))
  end
end
return reply
