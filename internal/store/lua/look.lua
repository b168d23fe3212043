-- The heartbeat: says how a partition stands, whatever the instance expects. It writes nothing.
--
-- OWN_FIELD  the instance's
-- THOROUGH   '1' to check each key's type, and not just that they are all there
-- Reply      the time; the fields that are listed below; the server's replication ID; if that is not the stored one, its
--            run ID and its second replication ID; the letters of the keys that are lost; 1 if the queue has entries;
--            then the first members of DUE that are due, which start with the sales in demand
-- Fails      with SECKILL_TYPE and a key's name

local OWN_FIELD, THOROUGH = ARGV[1], ARGV[2]
local DUE_LISTED = 66

local lost, queued = '', nil
if THOROUGH == '1' or call('EXISTS', unpack(KEYS)) < #KEYS then
  for i, kind in ipairs({'hash', 'stream', 'zset', 'zset', 'zset', 'zset'}) do
    local found = call('TYPE', KEYS[i]).ok
    if found ~= 'none' and found ~= kind then
      return redis.error_reply('SECKILL_TYPE ' .. KEYS[i] .. ' is a ' .. found .. ', not a ' .. kind)
    end
    if found == 'none' or kind == 'zset' and not call('ZSCORE', KEYS[i], '') then lost = lost .. sub('hqdlsp', i, i) end
  end
  queued = call('XLEN', QUEUE) > 0
end

local stored = call('HMGET', STATE, HEAD, OWN_FIELD, '#replid', '#run_id', '#pruned', '#source', '#sink', '#feed', '#saved', '#parked',
  '#call', '#tasks', '#roll', '#answers', '#progress')
local reply = {now_text}
for i = 1, 15 do reply[i + 1] = stored[i] or '' end

local function info(section, name)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and match(text, name .. ':(%x+)') or ''
end
local replid = info('replication', 'master_replid')
local is_other = replid ~= '' and replid ~= stored[3]
reply[17], reply[18] = replid, is_other and info('server', 'run_id') or ''
reply[19] = is_other and info('replication', 'master_replid2') or ''

local due = call('ZRANGEBYSCORE', DUE, '-inf', now_text, 'LIMIT', '0', DUE_LISTED)
if table.remove(due, 1) ~= '' and not find(lost, 'd') then lost = lost .. 'd' end -- a purchase may have made the key again
if queued == nil then queued = not find(stored[1] or ' 0', ' 0$') end
reply[20], reply[21] = lost, queued and '1' or ''
for i, member in ipairs(due) do reply[21 + i] = member end
return reply
