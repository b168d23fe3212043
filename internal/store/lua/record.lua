-- Reads what is stored of an order. model/block.go describes blocks, changes and events.

local PENDING, EXPIRED, CANCELLED, CONFIRMED, REFUNDED = '0', '1', '2', '3', '4'

-- Returns an order's parts, given its block, the mark that starts its record there, and its change; or nil if there is none, and false
-- if it is unreadable. A pattern costs Redis many times what a plain search does, so it gets only the bytes that it must.
local function parts_of_order(name, block, mark, change)
  if not block then return nil end
  local created_at, expires_at, stock, sale_id =
    match(block, '^ ([0-9]+) ([0-9]+) ([0-9]+) ([^\255]*)', (find(block, ' ', 1, true) or #block) + #name + 1)
  if not sale_id then return false end
  local first = find(block, mark, 1, true)
  if not first then return nil end
  local record = sub(block, first, find(block, '\255', first + 1, true) or 0)
  local quantity, user = match(record, '^([0-9]+)\254([^\254]*)', 3)
  local state, updated_at, flags, payment = expires_at == '0' and CONFIRMED or PENDING, created_at, '-', ''
  if change and change ~= '' then
    state, created_at, updated_at, expires_at, stock, flags, payment =
      match(change, '^([0-4]) ([0-9]+) ([0-9]+) ([0-9]+) ([0-9]+) ([^ ]+) (.*)$')
  end
  if not (quantity and state) then return false end
  return state, sale_id, record, quantity == '1' and 1 or quantity + 0, user, created_at, updated_at, expires_at, stock, flags, payment
end
