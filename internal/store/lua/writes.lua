-- The ways in which scripts change a sale. Nothing is stored before `commit`.

local function set_term(sale, position, word)
  local first, after = match(sale.terms, '^' .. string.rep('%S+ ', position - 1) .. '()%S+(.*)')
  sale.terms, sale.changed = sub(sale.terms, 1, first - 1) .. word .. after, true
end

local function schedule(score, member)
  deadlines = deadlines or {}
  deadlines[#deadlines + 1] = score
  deadlines[#deadlines + 1] = member
end

local function enqueue(sale, event, order_count)
  entry = entry or {}
  entry[#entry + 1] = event
  entry_orders = entry_orders + order_count
  sale.changed, sale.entry = true, false
end

-- Stores and queues a block of new orders, whose units have been taken, and returns it. It names the sale's block
-- before it, so a sale can be walked without a scan. Its ending is a space, the sale's ID and the records.
local function add_block(sale, name, ending, order_count, units)
  local expires_at = '0'
  if sale.pay_within then
    expires_at = format('%d', now + sale.pay_within)
    sale.pending = sale.pending + units
    schedule(expires_at, name)
  end
  local block = sale.newest .. ' ' .. name .. ' ' .. now_text .. ' ' .. expires_at .. ' ' .. sale.stock .. ending
  changed[name] = block
  sale.newest = name
  enqueue(sale, block, order_count)
  return block
end

-- Redis defines a script's functions anew for every run. So each of these parts is a function that defines its own
-- at the first call, and returns them: a run pays only for what it uses.
local buyers, quotas, line, serving
