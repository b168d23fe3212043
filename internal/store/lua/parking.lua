-- Keeps the parked orders. Each is a field of STATE, which model/parked.go describes. PARKED lists their names, each
-- under a number of its own, so that a walk can go on from any of them, on any server.

local function add_to_count(field, amount)
  local total = (get(field) or 0) + amount
  changed[field] = total > 0 and format('%d', total)
end

local function sale_of_parked(value) return match(value, '\254%S+ %S+ %d+ %d+ %d+ ([^\255]*)\255') end

-- Parks an order, or with a value of false, clears it.
local function set_parked(name, value)
  local old = get(PARKED_ORDER .. name)
  changed[PARKED_ORDER .. name] = value
  if (old and true) == (value and true) then return end
  local amount, sale_id = value and 1 or -1, sale_of_parked(old or value)
  add_to_count('#parked', amount)
  if sale_id then add_to_count(PARKED_COUNT .. sale_id, amount) end
  if value then
    add_to_count('#parked_ever', 1)
    call('ZADD', PARKED, changed['#parked_ever'], name)
  else
    call('ZREM', PARKED, name)
  end
end
