-- Gives a sale's free units to the first in line whose wishes fit, by the `decide` of seckill.lua.
--
-- Those who were passed over are the front of the line. So a serving first finds the shelves that may have room again,
-- then tries those on them in the line's order, and only then goes on to those whom nobody has looked at. A run does
-- a bounded share of that, and the next goes on from there, whichever instance sends it.

local PLACES_AT_A_TIME, BLOCK_ORDERS, BLOCK_BYTES = 128, 16, 1024

local loaded_serving
function serving()
  if loaded_serving then return loaded_serving end
  local L, Q, S = line(), quotas(), {orders = 0}
  local work_left = 1024 -- counted in places passed over, which keeps a run to a few milliseconds
  local block -- that is being filled
  local decide_wish, kept_waiting

  local function read_wish(sale, text)
    local quantity, rest = match(text == '' and '1\254' or text, '^(%d+)\254(.*)$')
    return {quantity = quantity and quantity + 0 or math.huge, rest = rest, claims = Q.claims_in(sale, text)}
  end

  local function finish_block(sale)
    if not block then return end
    local stored = add_block(sale, block.name, ' ' .. sale.id .. table.concat(block) .. '\255', #block, block.units)
    events = (events or '') .. '\0' .. stored
    if sale.pay_within then changed[UNTOLD .. block.name] = format('?%d', sale.pay_within / 2) end -- see order.lua
    block = nil
  end

  local function make_order(sale, place, buyer, wish)
    if not block then
      local tick = take_ticks(1)
      if not tick then return false end
      block = {name = format('%x', tick) .. sale.shard, units = 0, bytes = 0}
    end
    -- The order records each limit as it is now, since a merge takes the newest order's word for it.
    local rest = wish.claims and string.gsub(wish.rest, '(\253%d+ )(%d+)( [^\253]+)', function(before, max, after)
      local limit = Q.given_limit(QUOTA .. sale.id .. '\0' .. sub(after, 2))
      return before .. (limit and format('%d', limit) or max) .. after
    end) or wish.rest
    local index = format('%x', #block)
    local record = '\255' .. index .. format('%d\254', wish.quantity) .. place.user .. '\254' .. LINE_KEY_PREFIX .. place.score
      .. '\254' .. rest
    block[#block + 1] = record
    block.units, block.bytes = block.units + wish.quantity, block.bytes + #record

    sale.remaining = sale.remaining - wish.quantity
    if wish.claims then Q.take(wish.claims) end
    buyers().add_order(buyer, wish.quantity, block.name, record, index)
    L.end_place(sale, place)
    S.orders, work_left = S.orders + 1, work_left - 3
    if #block == BLOCK_ORDERS or block.bytes >= BLOCK_BYTES then finish_block(sale) end
    return true
  end

  -- Returns the shelf for a wish that does not fit. It keeps its present one while it lacks what that is for. Otherwise
  -- a full quota comes first, since that is likely to outlast a want of stock.
  local function shelf_for(sale, place, wish)
    local first
    for i = 1, wish.claims and #wish.claims or 0, 3 do
      if Q.room(wish.claims[i]) < wish.claims[i + 1] then
        local shelf = QUOTA .. sub(wish.claims[i], #sale.id + 3) .. format('\254%d', wish.claims[i + 1])
        if shelf == place.shelf then return shelf end
        first = first or shelf
      end
    end
    local stock = sale.remaining < wish.quantity and STOCK_SHELF .. format('\254%d', math.min(wish.quantity, 2 ^ 52))
    return stock == place.shelf and stock or first or stock or BUYER .. place.user .. '\254'
  end

  -- Serves a place or passes over it, and returns whether the run may go on to the next.
  local function try(sale, place, wish)
    local buyer = buyers().read(BUYER .. sale.id .. '\0' .. place.user)
    local used = L.served(sale, buyer)
    if not used then
      work_left = 0
      return false
    elseif L.is_used_up(place, used) then
      L.end_place(sale, place)
    elseif decide_wish(sale, buyer, wish.quantity, wish.claims) ~= OK then
      local shelf = shelf_for(sale, place, wish)
      place.stays = shelf == place.shelf
      if not place.stays then L.shelve(sale, place, shelf) end
    else
      kept_waiting = sale.stop or sale.not_started or not make_order(sale, place, buyer, wish)
    end
    return not kept_waiting
  end

  -- Notes the first place from some point on a shelf as that shelf's head, and returns the shelf.
  local function note_head(sale, prefix, from)
    local member = L.list(sale, 's' .. prefix, 's' .. from, '1')[1]
    if not member then return nil end
    local shelf, label = match(member, '^s([^\254]*\254[^\254]*)\254(.*)$')
    L.index(sale.id .. '\0h' .. label .. '\0' .. shelf)
    return shelf
  end

  -- Each of these three returns whether it has finished.
  local function find_heads(sale)
    while work_left > 0 do
      local member = L.list(sale, 'f', 'f', '1')[1]
      if not member then return true end
      local prefix, from = match(member, '^f([^\255]*)\255(.*)$')
      L.call('ZREM', sale.id .. '\0' .. member)
      local shelf = note_head(sale, prefix, from ~= '' and from or prefix)
      if shelf then L.index(sale.id .. '\0f' .. prefix .. '\255' .. shelf .. '\254:') end -- which sorts after every score
      work_left = work_left - 4
    end
  end

  local function serve_heads(sale)
    while work_left > 0 do
      local member = sale.remaining > 0 and L.list(sale, 'h', 'h', '1')[1]
      if not member then return true end
      local cut = find(member, '\0', 1, true)
      local place, shelf = L.place(sale, sub(member, 18, cut - 1)), sub(member, cut + 1)
      local is_head = place and place.shelf == shelf and place.label == sub(member, 2, cut - 1)
      if is_head and not try(sale, place, read_wish(sale, place.wish)) then return false end
      L.call('ZREM', sale.id .. '\0' .. member)
      -- If the head still lacks what the shelf is for, so do all behind them.
      if not (is_head and place.stays) then note_head(sale, shelf .. '\254', shelf .. '\254') end
      work_left = work_left - 6
    end
  end

  local function serve_unseen(sale, state)
    while work_left > 0 do
      local members = sale.remaining > 0 and L.list(sale, 'o', 'o' .. state.passed .. '\0', PLACES_AT_A_TIME) or {}
      if not members[1] then return true end
      local wanted = {}
      for i = 1, #members do
        wanted[2 * i - 1] = PLACE .. state.base .. sub(members[i], 18)
        wanted[2 * i] = BUYER .. state.base .. sub(members[i], 18)
      end
      for i, value in ipairs(call('HMGET', STATE, unpack(wanted))) do cached[wanted[i]] = value end

      local wishes = {} -- by their text, since many have the same
      for i = 1, #members do
        if sale.remaining <= 0 then return true end
        local place = L.place(sale, sub(members[i], 18))
        if place and place.shelf == '' then
          local wish = wishes[place.wish] or read_wish(sale, place.wish)
          wishes[place.wish] = wish
          if not try(sale, place, wish) then return false end
          work_left = work_left - 1 - (wish.claims and #wish.claims / 6 or 0)
        end
        state.passed = sub(members[i], 2)
      end
    end
  end

  -- Returns whether the line is served, so that the units which are left are anybody's. If not, it also returns whether
  -- another run would get further, as it would not while the sale is paused or yet to open.
  function S.serve(sale, decide)
    local state = L.open(sale)
    decide_wish, kept_waiting = decide, not is_drawn(sale)
    local finished = state.waiting == 0 or L.is_over(sale)
      or not kept_waiting and find_heads(sale) and serve_heads(sale) and serve_unseen(sale, state)
    finish_block(sale)
    sale.line_is_due = not finished
    state.scheduled = not finished and (not kept_waiting or sale.not_started) -- the end of a pause wakes the line
    if not state.scheduled then call('ZREM', DUE, LINE_JOB .. sale.id) end
    return finished, not finished and not kept_waiting
  end

  loaded_serving = S
  return S
end
