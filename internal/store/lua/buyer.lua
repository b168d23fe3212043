-- Keeps each user's entry in a sale: 'unitsHeld orderCount block block:tag ...'.
--
-- A user may have 1,000 orders, so the tag spares a search for an idempotency key most of their blocks. It is a short
-- hash of the order's key, or 'L' if the line made the order. An order without a key has none. Nor has the first, which
-- is always read, so that all the newcomers in a block can share one entry.

local FEW_ORDERS = 8

local loaded_buyers
function buyers()
  if loaded_buyers then return loaded_buyers end

  local function key_in(records, index)
    local first = find(records, '\255' .. index, 1, true)
    return match(records, '^[^\254]*\254[^\254]*\254([^\254]*)', first)
  end

  local function tag_of(key)
    if key == '' then return '' end
    return find(key, LINE_KEY_PREFIX, 1, true) == 1 and ':L' or ':' .. sub(redis.sha1hex(key), 1, 4)
  end

  -- Lua goes through all of a string to make it. So a long entry is read once in a run, and written once, at its end.
  local regulars = {} -- by field
  flushers = flushers or {}
  flushers[#flushers + 1] = function()
    for field, buyer in pairs(regulars) do
      if buyer.changed then changed[field] = format('%d %d', buyer.held, buyer.orders) .. buyer.blocks .. buyer.added end
    end
  end

  -- `stored` is the entry as the run first read it, if it has. It may fill `buyer`, if given, since a new table is costly.
  local function read(field, stored, buyer)
    local entry_text, held, orders, blocks = changed[field] or stored, 0, 0, ''
    if entry_text == nil then entry_text = get(field) end
    if entry_text then
      if regulars[field] then return regulars[field] end
      held, orders, blocks = match(entry_text, '^([0-9]+) ([0-9]+)()')
      if held then
        held, orders, blocks = held + 0, orders + 0, sub(entry_text, blocks)
      else
        held, orders, blocks = math.huge, 0, '' -- unreadable, so it allows nothing
      end
    end
    if not buyer or orders > FEW_ORDERS then
      buyer = {field = field, held = held, orders = orders, blocks = blocks, added = ''}
      if orders > FEW_ORDERS then regulars[field] = buyer end
    else
      buyer.field, buyer.held, buyer.orders, buyer.blocks, buyer.added = field, held, orders, blocks, ''
    end
    return buyer
  end

  local last_held, last_orders, last_counts -- most buyers have the same, and printing them costs as much as a command
  local function add_units(buyer, units)
    local held, orders = buyer.held + units, buyer.orders
    held = held < 0 and 0 or held > 2 ^ 52 and 2 ^ 52 or held
    buyer.held = held
    if orders > FEW_ORDERS and regulars[buyer.field] then
      buyer.changed = true
      return
    end
    if held ~= last_held or orders ~= last_orders then last_held, last_orders, last_counts = held, orders, format('%d %d', held, orders) end
    changed[buyer.field] = last_counts .. buyer.blocks .. buyer.added
  end

  -- Adds the order that has an index among a block's records.
  local function add_order(buyer, units, name, records, index)
    buyer.added = buyer.added .. ' ' .. name .. (buyer.orders > 0 and tag_of(key_in(records, index)) or '')
    buyer.orders = buyer.orders + 1
    add_units(buyer, units)
  end

  -- Tags an order whose key a merge has filled in.
  local function add_tag(field, name, old_record, record, index)
    local key = key_in(old_record, index) == '' and key_in(record, index)
    if not key or key == '' then return end
    local buyer = read(field)
    local names = buyer.blocks .. buyer.added .. ' '
    local _, after = find(names, ' ' .. name .. ' ', 2, true)
    if not after then return end
    buyer.blocks, buyer.added = sub(names, 1, after - 1) .. tag_of(key) .. sub(names, after, -2), ''
    add_units(buyer, 0)
  end

  -- Calls visit with the key and the event of each of a buyer's orders that may have the tag, until it returns a value.
  local function each_tagged(sale, buyer, tag, visit)
    local user, names = sub(buyer.field, #sale.id + 3), buyer.blocks .. buyer.added
    local name, searched = match(names, '^ ([^ :]+)'), 1
    while name do
      local block = get(name) or ''
      local at = find(block, '\254' .. user .. '\254', 1, true)
      while at do
        -- The same text may be another record's key, but only a user's ID follows an index and a quantity.
        local before = sub(block, math.max(at - 16, 1), at - 1)
        local start, index = match(before, '(\255(%x)%d+)$')
        if start then
          local record = sub(block, at - #start, find(block, '\255', at, true))
          local header = sub(block, 1, find(block, '\255', 1, true) - 1)
          local result = visit(key_in(record, index), header .. record .. (get(name .. '.' .. index) or ''))
          if result then return result end
        end
        at = find(block, '\254' .. user .. '\254', at + 1, true)
      end
      local tag_at = find(names, tag, searched, true)
      name = tag_at and match(sub(names, math.max(tag_at - 32, 1), tag_at - 1), '(%S+)$')
      searched = tag_at and tag_at + 1
    end
  end

  -- Returns REPEAT and the order that the buyer has made with the key of a new purchase, or nil.
  local function find_repeat(sale, buyer, records, index)
    local key = key_in(records, index)
    if key == '' or sale.fault then return nil end
    local tag = buyer.orders > 1 and tag_of(key) or ':' -- a first order has no tag, so that spares the hash
    return each_tagged(sale, buyer, tag, function(its_key, event) return its_key == key and REPEAT .. event end)
  end

  loaded_buyers = {
    read = read, add_units = add_units, add_order = add_order, add_tag = add_tag, each_tagged = each_tagged, find_repeat = find_repeat,
  }
  return loaded_buyers
end
