-- The writes of the heartbeat and the roll call. Package recovery decides on them, from what look.lua has said.
--
-- ACTION   one of the functions in `actions`
-- REQUEST  JSON: the `epoch` that the caller saw, or '' if STATE was missing; its `member` name; and what the action reads
-- Reply    OK; CONFLICT if the partition has changed since the caller looked; or POSTPONED if there is more to do
-- Fails    with SECKILL_DENIED and a command
-- A second run finds another epoch, or writes the same again.

local ACTION, REQUEST = ARGV[1], ARGV[2]
local SILENCE_MS = 60000 -- after which an instance is struck off
local PAGES_AT_A_TIME, STOPS_KEPT_BYTES = 16, 200
-- Redis searches a small hash field by field, unless it has a value as long as this.
local PADDING = '-----------------------------------------------------------------'

local request, actions = cjson.decode(REQUEST), {}
local epoch, trusted, count, last_tick, depth = match(call('HGET', STATE, HEAD) or '', '^(%S+) (%x+) (%x+) (%x+) (%x+)')
if (epoch or '') ~= request.epoch then return {CONFLICT} end

local function get(field) return call('HGET', STATE, field) end
local function higher(a, b) return tonumber(a, 16) > tonumber(b, 16) and a or b end
local function write_head() call('HSET', STATE, HEAD, table.concat({epoch, trusted, count, last_tick, depth}, ' ')) end

local function note_source()
  if request.source ~= '' and get('#source') ~= 'store' then call('HSET', STATE, '#source', request.source) end
end

-- A write that the ACL refused midway would leave half a purchase. Redis 6.2 cannot be asked.
local function find_denied()
  for _, command in ipairs(redis.acl_check_cmd and {
    {'HSET', STATE, '', ''}, {'HDEL', STATE, ''}, {'UNLINK', STATE}, {'ZADD', DUE, '0', ''}, {'ZREM', DUE, ''},
    {'XADD', QUEUE, '*', '', ''}, {'XTRIM', QUEUE, 'MINID', '0'},
  } or {}) do
    if not redis.acl_check_cmd(unpack(command)) then return command[1] end
  end
end

-- Begins a new generation, and makes the keys that are missing. Each keeps a member even when it is empty, since a
-- script that declares a missing key cannot run while its cluster slot migrates.
function actions.start()
  -- The indexes of a STATE that is gone would mislead. No script deletes a key and then writes it, for the same reason.
  if not epoch and call('UNLINK', DUE, LINES, SALES, PARKED, STATE) > 0 then return CONFLICT end
  for _, key in ipairs({DUE, LINES, SALES, PARKED}) do call('ZADD', key, key == DUE and '-2' or '0', '') end
  if call('EXISTS', QUEUE) == 0 then
    call('XADD', QUEUE, 'MAXLEN', '0', '*', '0', '')
    call('HDEL', STATE, '#worker') -- the lease on a lost queue ends with it
    depth = '0'
  end
  -- A queue that has outlived its count has at least an order in each entry.
  count, trusted, last_tick, depth = count or '0', trusted or request.trusted, last_tick or '0', depth or format('%x', call('XLEN', QUEUE))

  -- What a roll call that was cut short had found missing is still owed.
  local since = find(epoch or '', 'calling') and match(get('#call') or '', '^%d+ (.*)')
    or now_text .. ' ' .. count .. ' ' .. (get('#feed') or 0)
  epoch = request.new_epoch
  call('HSET', STATE, '#call', request.hold_ms .. ' ' .. since, '#answers', '', '#tasks', request.tasks, '#padding', PADDING)
  actions.name_server()
  note_source()
  write_head()
  return request.joins and actions.join()
end

function actions.name_server()
  call('HSET', STATE, '#replid', request.replid, '#run_id', request.run_id)
end

-- Puts the instance on the roll, or keeps it there.
function actions.join()
  if tonumber(count, 16) < tonumber(request.count, 16) then return CONFLICT end
  if not get(MEMBER .. request.member) then
    if request.own == '' then return CONFLICT end
    call('HSET', STATE, MEMBER .. request.member, request.own)
  end
  call('ZADD', DUE, format('%d', now + SILENCE_MS), MEMBER_JOB .. request.member)
  set_listed(request.member, request.is_listed)
  if request.has_sink then call('HSET', STATE, '#sink', '1') end
  if find(epoch, 'calling') then note_source() end
  last_tick = higher(last_tick, request.tick)
  write_head()
end

function actions.leave() strike_off(request.member) end

-- Tells the others that the instance is still handing back what it remembers.
function actions.progress() call('HSET', STATE, '#progress', request.detail) end

function actions.answer()
  local own = higher(get(MEMBER .. request.member) or '0', request.own) -- the reply to its last change may be yet to come
  call('HSET', STATE, '#answers', (get('#answers') or '') .. ' ' .. request.detail, MEMBER .. request.member, own)
end

function actions.demand()
  for _, id in ipairs(request.sales) do call('ZADD', DUE, '-1', REBUILD_JOB .. id) end
end

function actions.saved()
  if request.detail + 0 > (get('#saved') or 0) + 0 then call('HSET', STATE, '#saved', request.detail) end
end

local function queue_held_back()
  local pages = (get('#held_back') or 0) + 0
  for page = pages, math.max(pages - PAGES_AT_A_TIME + 1, 1), -1 do
    local orders, events = match(get(HELD_BACK .. page) or '', '^(%d+) (.*)$')
    local entry_id = orders and call('XADD', QUEUE, '*', orders, events)
    -- A sale is not deleted before its newest entry has left the queue.
    for id in string.gmatch('\0' .. (events or ''), '%z%S+ %S+ %d+ %d+ %d+ ([^\255]*)') do
      local before, after = match(get(SALE .. id) or '', '^(%S+ %S+ %S+ )%S+(.*)')
      if before and entry_id then call('HSET', STATE, SALE .. id, before .. entry_id .. after) end
    end
    call('HDEL', STATE, HELD_BACK .. page)
    call('HSET', STATE, '#held_back', page - 1)
    depth = format('%x', tonumber(depth, 16) + (orders or 0))
  end
  write_head()
  return pages <= PAGES_AT_A_TIME
end

-- Moves on to another phase. The end of a roll call also settles the count, the roll and which sales are trusted.
function actions.advance()
  if find(epoch, 'calling') then
    if (get('#roll') or '') ~= request.roll or get('#answers') ~= request.detail then return CONFLICT end
    if not queue_held_back() then return POSTPONED end
    local stops = (get('#stops') or '') .. ' ' .. match(get('#call'), '^%d+ (%d+)') .. '-' .. now_text
    call('HSET', STATE, '#stops', match(stops, ' .*', math.max(#stops - STOPS_KEPT_BYTES, 1)), '#roll', request.new_roll, '#answers', '')
    count = higher(count, request.count)
    if request.trusted ~= '' then trusted = request.trusted end
  end
  epoch = request.new_epoch
  call('HSET', STATE, '#tasks', request.tasks)
  note_source()
  write_head()
end

local denied = (ACTION == 'start' or ACTION == 'join' and request.own ~= '') and find_denied()
if denied then return redis.error_reply('SECKILL_DENIED ' .. denied) end
return {actions[ACTION]() or OK}
