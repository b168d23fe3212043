-- What stops and recovery's pause do to holds. '#stops' has the partition's latest stops, and SALE_STOPS a sale's, each
-- as ' from-to' in milliseconds. The pause prolongs the sale's last stop.

-- No hold expires in recovery's pause, since Redis may lack its extension, and an expiry would supersede that.
local function is_held(sale) return find(sale.terms, ' held ', 1, true) end

-- A hold gets back the time for which its sale was stopped, so that a payment that was turned away can land.
local function deadline_after_stops(sale, order)
  local due_at = order.expires_at + 0
  for from, to in string.gmatch((get('#stops') or '') .. (get(SALE_STOPS .. sale.id) or ''), '(%d+)%-(%d+)') do
    if order.created_at + 0 <= from + 0 and from + 0 < due_at then due_at = due_at + (to - from) end
  end
  return due_at
end

-- In what Redis has lost, such a hold may have expired, and its units been sold again.
local function was_overdue_at_stop(sale, order)
  local from = now >= order.expires_at + 0 and match(get(SALE_STOPS .. sale.id) or '', '(%d+)%-%d+$')
  return from and deadline_after_stops(sale, order) <= from + 0
end

local function prolong_last_stop(sale, to)
  local before, last_to = match(get(SALE_STOPS .. sale.id) or '', '^(.*%-)(%d+)$')
  if before then changed[SALE_STOPS .. sale.id] = format('%s%d', before, math.max(last_to + 0, to)) end
end
