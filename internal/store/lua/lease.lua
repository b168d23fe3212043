-- Takes, renews and ends a lease, which lets one instance at a time do some work. A lease is 'token beat', and its
-- token starts with its holder's name. Another takes it over once it has watched it stand still.
--
-- ACTION  'take', 'renew' or 'end'
-- NAME    the lease's field
-- TOKEN   for 'take', a fresh one
-- DETAIL  for 'take', a lease that the caller has watched stand still for long enough; for 'renew', a new beat
-- Reply   BUSY and the other's lease; or OK, and for 'take': the queue's newest entry, how many orders are parked, and 1
--         if the queue may have orders of deleted sales. The worker's lease is NOT_FOUND while the queue is empty.
--
-- The worker's token lets it trim up to that entry: a Redis that has the token has all of those, whatever failover came
-- between. A second run does the same again.

local ACTION, NAME, TOKEN, DETAIL = ARGV[3], ARGV[4], ARGV[5], ARGV[6]

local lease, parked, drop = unpack(call('HMGET', STATE, NAME, '#parked', '#drop'))
local holder = match(TOKEN, '^[^:]*')
reply[4] = OK
if ACTION ~= 'take' and match(lease or '', '^%S*') ~= TOKEN or lease and lease ~= DETAIL and match(lease, '^[^:]*') ~= holder then
  reply[4], reply[5] = BUSY, lease or ''
elseif ACTION == 'end' then
  call('HDEL', STATE, NAME)
elseif ACTION == 'renew' then
  call('HSET', STATE, NAME, TOKEN .. ' ' .. DETAIL)
else
  local newest = NAME == '#worker' and call('XREVRANGE', QUEUE, '+', '-', 'COUNT', '1')[1]
  if NAME == '#worker' and not newest then
    reply[4] = NOT_FOUND
  else
    call('HSET', STATE, NAME, TOKEN .. ' 0')
    reply[5], reply[6], reply[7] = newest and newest[1] or '', parked or '0', drop or ''
  end
end
return reply
