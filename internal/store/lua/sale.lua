-- Reads sales, and the other fields of STATE, as this run has left them so far.
--
-- A sale's field has all that a purchase needs. Its settings, from which settings.lua makes the terms, are apart.
--
--   remaining pending newestBlock newestEntry terms
--   terms = stock line checked gate limit payWithin startsAt endsAt shard
--
-- newestEntry  the sale's last in QUEUE
-- line         'none', 'empty' or 'waiting'; 'due' while somebody who waits may be able to use a free unit; or 'ended' if
--              some wait and the sale was over at its last write
-- checked      The sale is stopped unless this is the head's `trusted` word, which a loss that is not covered replaces.
-- gate         'open', 'paused', 'held' (paused by recovery), 'deleted', or 'unset' if its orders came before its settings

local STOCK_TERM, LINE_TERM, CHECKED_TERM, GATE_TERM = 1, 2, 3, 4

changed, sales = {}, {} -- what the run is to write, by field, with false for none; and the sales that it has opened
local cached = {}

local function get(field)
  local value = changed[field]
  if value == nil then value = cached[field] end
  if value == nil then
    value = call('HGET', STATE, field)
    cached[field] = value
  end
  return value
end

-- Returns a sale, given its field's value. Its `fault` is NOT_FOUND, BUSY or DAMAGED if it cannot be used. Its `stop`
-- is that or PAUSED. Its `refusal` is either, or NOT_STARTED, ENDED or OUT_OF_STOCK. Only a sale with `terms` has numbers.
local function open_sale(id, stored)
  local remaining, pending, newest, newest_entry, terms, stock, line, checked, gate, limit, pay_within, starts_at, ends_at, shard =
    match(stored or '', '^(%-?%d+) (%d+) (%S+) (%S+) ((%d+) (%a+) (%S+) (%a+) (%d+) (%d+) (%S+) (%S+) (%x+).*)')
  if not terms then
    -- Until the source has been heard, a sale that is missing may yet come back.
    local fault = stored and DAMAGED or find(epoch, 'listing', 1, true) and not get(SETTINGS .. id) and BUSY or NOT_FOUND
    return {id = id, fault = fault, stop = fault, refusal = fault}
  end

  -- A seventeenth field would double the table's cost.
  local sale = {
    id = id, terms = terms, remaining = remaining + 0, pending = pending + 0, newest = newest, entry = newest_entry,
    stock = stock, limit = limit + 0, pay_within = pay_within ~= '0' and pay_within + 0, shard = shard, changed = false,
  }
  if gate ~= 'open' or checked ~= trusted then
    sale.fault = gate == 'deleted' and NOT_FOUND or (gate == 'unset' or checked ~= trusted) and BUSY
    sale.stop = sale.fault or PAUSED
  end
  if starts_at ~= '-' and now < starts_at + 0 then sale.not_started = true end
  if ends_at ~= '-' and now >= ends_at + 0 then sale.ended = true end
  sale.refusal = sale.stop or sale.not_started and NOT_STARTED or sale.ended and ENDED or sale.remaining <= 0 and OUT_OF_STOCK
  if line ~= 'none' then
    sale.has_line = true
    sale.has_waiting = line ~= 'empty'
    sale.line_is_due = line == 'due' or line == 'ended' and not sale.ended
  end
  sales[#sales + 1] = sale
  return sale
end
