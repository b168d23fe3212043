-- Does one small thing to one sale.
--
-- ACTION  'stop'     stops it for a Restore, and makes a blank one if it is missing
--         'resume'   ends recovery's stop, and with 'hold' also pauses it
--         'restored' ends either kind of stop
--         'discard'  marks a blank one for purge.lua
--         'ticks'    sets aside DETAIL ticks for an import
--         'ready'    changes nothing, and fails wherever a purchase would
-- ID, SHARD, DETAIL
-- Reply   for 'ticks' the first, or '' if IDs have run out; for the others, what describe.lua adds

local ACTION, ID, SHARD, DETAIL = ARGV[3], ARGV[4], ARGV[5], ARGV[6]
local STOPS_KEPT_BYTES = 200

local function checked_of(sale) return match(sale.terms or '', '^%d+ %a+ (%S+)') or '' end

local function resume(sale)
  -- A Restore's stop says when it began. Recovery's began with the roll call, which has its own record.
  local since = match(checked_of(sale), '^!(%d+)') or match(get('#stops') or '', '(%d+)$') or now_text
  if is_held(sale) then
    prolong_last_stop(sale, now)
  elseif sale.pending > 0 or DETAIL == 'hold' then
    local stops = (get(SALE_STOPS .. ID) or '') .. ' ' .. since .. '-' .. now_text
    changed[SALE_STOPS .. ID] = match(stops, ' .*', math.max(#stops - STOPS_KEPT_BYTES, 1))
  end
  set_term(sale, CHECKED_TERM, trusted)
  if DETAIL == 'hold' then set_term(sale, GATE_TERM, 'held') end
  if sale.has_waiting then line().make_due(sale) end
end

if ACTION ~= 'ready' then call('HDEL', STATE, '') end -- see primary.lua
local sale = sale_of(ID)
local is_restoring, is_blank = find(checked_of(sale), '^!'), find(sale.terms or '', ' unset ', 1, true)
if ACTION == 'ticks' then
  local first = take_ticks(DETAIL + 0)
  reply[4] = first and format('%x', first) or ''
  return commit()
elseif ACTION == 'stop' and not is_deleted(sale) and not is_restoring then
  set_term(sale_or_blank(ID, SHARD), CHECKED_TERM, '!' .. now_text)
elseif ACTION == 'discard' and is_blank then
  set_term(sale, GATE_TERM, 'deleted')
  schedule(AT_ONCE, DELETION_JOB .. ID)
elseif ACTION == 'resume' or ACTION == 'restored' then
  if sale.fault == BUSY and not is_blank and (ACTION == 'restored' or not is_restoring) then resume(sale) end
  call('ZREM', DUE, REBUILD_JOB .. ID)
end
return commit(function() describe(ID) end)
