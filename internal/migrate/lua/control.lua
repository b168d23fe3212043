-- Fences an old partition, keeps its lease and its progress, and deletes it. That is all in fields of META:
--   format     3, for good, which shuts out the earlier releases
--   migration  'moving', and then 'arrived'; it goes with the old keys
--   mover      'token time': who has the lease, and until when, in Unix milliseconds
--   progress   'server JSON': where to go on. It has a scan's cursor, which means nothing to another server.
--
-- KEYS    meta, sales, blocks, holds, queue and parked; for 'drop_sales', the sales' keys follow
-- ACTION  one of the functions in `actions`, which say what they take and reply
-- A second run writes the same again, or nothing.

local META, SALES = KEYS[1], KEYS[2]
local call, actions = redis.call, {}

local function is_hash(key) return call('TYPE', key).ok == 'hash' end

-- This write cannot grow memory, so a full Redis lets it pass, and then all that follow. A replica refuses it.
if is_hash(META) then call('HDEL', META, '') else call('UNLINK', META) end
local format, stage, mover, progress = unpack(call('HMGET', META, 'format', 'migration', 'mover', 'progress'))
local is_old = format == '1' or format == '2'

function actions.fence()
  if is_old or not format then
    call('HDEL', META, 'mover', 'progress')
    stage = 'moving'
  end
  if stage then call('HSET', META, 'format', '3', 'migration', stage) end
  return {}
end

-- Takes or renews the lease for some milliseconds. With progress, it records that too, or with 'arrived' ends the move, unless
-- the server is no longer the given one. Then the sales that have orders but no settings are listed, so that they are not
-- overlooked. Reply: 'ok', the server, and the progress made on it; 'taken'; 'unfenced'; or 'arrived'.
function actions.hold(token, lasts_ms, known_server, new_progress)
  if is_old then return {'unfenced'} end
  if stage ~= 'moving' then return {'arrived'} end
  local time, info = call('TIME'), redis.pcall('INFO', 'replication')
  local now, server = time[1] * 1000 + math.floor(time[2] / 1000), type(info) == 'string' and info:match('master_replid:(%x+)') or '-'
  local holder, ends_at = (mover or ''):match('^(%S+) (%d+)$')
  local left_ms = holder and ends_at - now or 0
  -- A lease that has too long to run is from before a step of the clock.
  if holder ~= token and (known_server ~= '' or left_ms > 0 and left_ms <= 2 * lasts_ms) then return {'taken'} end
  if known_server ~= '' and known_server ~= server then return {'taken'} end

  if new_progress == 'arrived' then
    call('HSET', META, 'migration', 'arrived')
    return {'arrived'}
  end
  if new_progress ~= '' then progress = server .. ' ' .. new_progress end
  call('HSET', META, 'mover', string.format('%s %d', token, now + lasts_ms), 'progress', progress or '')
  if ARGV[6] and not is_hash(SALES) then call('UNLINK', SALES) end
  for i = 6, #ARGV do
    if call('HEXISTS', SALES, ARGV[i]) == 0 then call('HSET', SALES, ARGV[i], 'lost') end
  end
  local its_server, json = (progress or ''):match('^(%S+) (.*)$')
  return {'ok', server, its_server == server and json or ''}
end

-- Deletes the keys of the sales whose fields it is given, and those fields. Reply: 'ok', unless the partition has not arrived.
function actions.drop_sales()
  if stage ~= 'arrived' then return {''} end
  if KEYS[7] then call('UNLINK', unpack(KEYS, 7)) end
  if ARGV[2] then call('HDEL', SALES, unpack(ARGV, 2)) end
  return {'ok'}
end

function actions.drop()
  if stage ~= 'arrived' then return {} end
  call('UNLINK', unpack(KEYS, 2))
  local cursor, unwanted = '0', {}
  repeat
    local page = call('HSCAN', META, cursor, 'COUNT', '1000')
    cursor = page[1]
    for i = 1, #page[2], 2 do unwanted[#unwanted + 1] = page[2][i] end
  until cursor == '0'
  for _, field in ipairs(unwanted) do
    if field ~= 'format' then call('HDEL', META, field) end
  end
  return {}
end

return actions[ARGV[1]](ARGV[2], ARGV[3], ARGV[4], ARGV[5])
