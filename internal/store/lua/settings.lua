-- Stores sales' settings, which Go has worked out from those that it read. This is how a sale is created, updated,
-- deleted, and merged after a loss.
--
-- WRITES  JSON: for each sale its `id` and `shard`; its `old` settings, or '', and its `new` ones; and
--           checked    the sale must be running, and its draw must be as `was_drawn` says
--           floors     the quotas, and with '' the stock, that must not go below the units held
--           stopped    for a new sale to wait for its rebuild
--           is_merge   the settings are not new, but were lost
-- Reply   for each sale: OK, its position in the feed, and for a single sale what describe.lua adds; or CONFLICT, and
--         then Go reads it again; or for a deletion BUSY, and why

local WRITES = ARGV[3]
local MAX_LIMIT = 1000000000000000 -- as good as any higher, and exact

local function why_not_deletable(sale)
  return sale.pending > 0 and format('%d units are pending', sale.pending)
    or sale.entry ~= '-' and call('XRANGE', QUEUE, '-', sale.entry, 'COUNT', '1')[1] and 'orders are waiting for the sink'
    or get(PARKED_COUNT .. sale.id) and get(PARKED_COUNT .. sale.id) .. ' orders are parked'
end

local function stock_of(sale, settings) return math.max((settings.stock or 0) - (get(WRITTEN_OFF .. sale.id) or 0), 0) end

local function has_conflict(write, sale, new)
  if (get(SETTINGS .. write.id) or '') ~= write.old then return true end
  if not write.checked then return false end
  if sale.fault or sale.has_line and is_drawn(sale) ~= write.was_drawn then return true end
  for _, name in ipairs(write.floors) do
    if name == '' and stock_of(sale, new) < sale.stock - sale.remaining then return true end
    if name ~= '' and quotas().would_exceed(QUOTA .. sale.id .. '\0' .. name, new.quotas[name]) then return true end
  end
  return false
end

local function set_terms(write, sale, old, new)
  local checked, gate = match(sale.terms, '^%d+ %a+ (%S+) (%a+)')
  local is_released = (new.releases or 0) > (old.releases or 0)
  if not write.stopped and (gate == 'unset' and checked == '-' or is_released and find(checked, '^!')) then checked = trusted end
  if gate == 'held' and is_released then prolong_last_stop(sale, write.is_merge and math.min(new.version, now) or now) end
  gate = new.deleted and 'deleted' or gate == 'held' and not is_released and 'held' or new.paused and 'paused' or 'open'
  local function bound(ms) return ms and format('%d', ms) or '-' end
  local stock = stock_of(sale, new)
  sale.remaining = sale.remaining + stock - sale.stock
  sale.stock, sale.has_line, sale.changed = format('%d', stock), new.seed ~= nil, true
  sale.terms = format('%s %s %s %s %d %d %s %s %s', sale.stock, new.seed and 'empty' or 'none', checked, gate,
    math.min(new.limit or 1, MAX_LIMIT), new.pay_within or 0, bound(new.starts_at), bound(new.ends_at), sale.shard)
  sale.not_started, sale.ended = new.starts_at and now < new.starts_at, new.ends_at and now >= new.ends_at
end

local function update_line(sale, old, new)
  local state = line().open(sale)
  state.seed, sale.has_waiting = new.seed, state.waiting > 0
  if new.drawn then changed[DRAWN .. sale.id] = '1' end
  line().wake(sale, STOCK_SHELF)
  if (new.limit or 1) > (old.limit or 1) then line().wake(sale, BUYER, true) end
end

local function store(write, new)
  local sale, old = sale_or_blank(write.id, write.shard), write.old ~= '' and cjson.decode(write.old) or {}
  local text = write.new
  -- The version says which orders were made under earlier settings, so it is the time of this write, and not of Go's read.
  if not write.is_merge and old.version and new.version < now then
    text = string.gsub(text, ',"version":%d+', ',"version":' .. now_text, 1)
  end
  changed[SETTINGS .. write.id] = text
  set_terms(write, sale, old, new)
  if new.seed then update_line(sale, old, new) end
  for name in pairs(old.quotas or {}) do
    if not (new.quotas and new.quotas[name]) then quotas().own(sale, QUOTA .. sale.id .. '\0' .. name, nil) end
  end
  for name, max in pairs(new.quotas or {}) do quotas().own(sale, QUOTA .. sale.id .. '\0' .. name, max) end
  if new.deleted then schedule(AT_ONCE, DELETION_JOB .. sale.id) end
  if new.deleted and not write.checked then changed['#drop'] = '1' end -- the queue may still have its orders

  changed['#feed'] = format('%d', (get('#feed') or 0) + 1)
  is_change = true
  return changed['#feed']
end

if not (call('ZSCORE', SALES, '') and call('ZSCORE', DUE, '')) then return redis.error_reply(UNSURE) end
local all_writes, feed = cjson.decode(WRITES), {}
-- An operator must be able to pause a sale on a full Redis. A new sale fails there, as a purchase does.
if all_writes[1].old ~= '' or all_writes[1].is_merge then call('HDEL', STATE, '') end
for _, write in ipairs(all_writes) do
  local sale, new = sale_of(write.id), cjson.decode(write.new)
  local code, detail = has_conflict(write, sale, new) and CONFLICT, ''
  if not code and new.deleted and write.checked then
    detail = why_not_deletable(sale) or ''
    code = detail ~= '' and BUSY
  end
  if not code then
    code, detail = OK, store(write, new)
    feed[#feed + 1] = detail
    feed[#feed + 1] = write.id
  end
  reply[#reply + 1] = code
  reply[#reply + 1] = detail
end
if feed[1] then call('ZADD', SALES, unpack(feed)) end
return commit(function()
  if not all_writes[2] then describe(all_writes[1].id) end
end)
