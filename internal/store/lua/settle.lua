-- Moves orders between the queue, the parked ones and the sink.
--
-- ACTION  'page'     records what the sink did with a page of the queue, trims that, and ends the worker's lease
--         'retried'  records what it did with parked orders
--         'park'     parks orders that an earlier format had parked
--         'requeue'  queues orders, and clears them if they are parked as the caller saw them
--         'discard'  clears parked orders that are as the caller saw them
-- DETAIL  JSON. For 'page': the lease's `token`, the entry to `keep_from`, how many orders are `trimmed`, and the blocks of
--         the line's winners, who are now `told`. For 'retried': the `token` of the retries' lease, and its new `cursor`.
-- then    each order's name, and its parked value, or for one that was saved just its stage. For 'requeue', also its event.
-- Reply   OK and how many orders it queued or cleared; or BUSY, with nothing changed, if the lease has been taken over

local ACTION, DETAIL, FIRST_ORDER = ARGV[3], ARGV[4], 5

local function stage_of(value) return (match(value, '^%d+') or 0) + 0 end

-- A retry that fails in the same way rewrites only the time, which is the third word.
local function without_time(value)
  local before, after = match(value, '^(%d+ %d) %d+ ()')
  return before and before .. ' ' .. sub(value, after) or value
end

local function record_outcome(name, value)
  local parked, is_refused = get(PARKED_ORDER .. name), find(value, ' ', 1, true)
  if parked and stage_of(parked) > stage_of(value) or not parked and ACTION == 'retried' then return end
  if parked or is_refused then set_parked(name, is_refused and value or false) end
end

local function trim(detail)
  call('XTRIM', QUEUE, 'MINID', detail.keep_from)
  local is_empty = call('XLEN', QUEUE) == 0
  depth = format('%x', is_empty and 0 or math.max(tonumber(depth, 16) - detail.trimmed, 0))
  if is_empty then changed['#drop'] = false end
  for _, name in ipairs(detail.told) do
    local half = match(get(UNTOLD .. name) or '', '^%?(%d+)') -- see order.lua
    if half then changed[UNTOLD .. name] = format('%d', now + half) end
  end
end

local detail, moved = cjson.decode(DETAIL), 0
if ARGV[FIRST_ORDER] and (not call('ZSCORE', PARKED, '') or call('TYPE', QUEUE).ok ~= 'stream') then return redis.error_reply(UNSURE) end
if ACTION == 'page' then
  if match(get('#worker') or '', '^%S*') ~= detail.token then
    reply[4] = BUSY
    return commit()
  end
  trim(detail)
  changed['#worker'] = false
elseif ACTION == 'retried' and match(get('#retrier') or '', '^%S*') == detail.token then
  changed['#retry_cursor'] = detail.cursor
end

for at = FIRST_ORDER, #ARGV, ACTION == 'requeue' and 3 or 2 do
  local name, value = ARGV[at], ARGV[at + 1]
  if ACTION ~= 'requeue' and ACTION ~= 'discard' then
    record_outcome(name, value)
  elseif value == '' or without_time(get(PARKED_ORDER .. name) or '') == without_time(value) then
    if value ~= '' then set_parked(name, false) end
    if ACTION == 'requeue' then enqueue(sale_of(sale_of_parked('\254' .. ARGV[at + 2])), ARGV[at + 2], 1) end
    moved = moved + 1
  end
end
reply[4], reply[5] = OK, format('%d', moved)
return commit()
