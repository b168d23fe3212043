-- Keeps the places in a sale's line. A place's field is 'score count' FF shelf FF wish, where count is the change
-- count at which it was taken. The line's own is 'waiting lastLateScore seed passed'.
--
-- LINES is an index of the places, sorted by bytes. Each member starts with a sale's ID and a NUL, and goes on with:
--
--   'o' label                 a place, in the line's order. A label is the score, in 16 digits, and the user.
--   's' shelf FE label        a place that was passed over. A shelf is name FE units: those who need as much of the
--                             same quota, allowance or stock, so that all of them fit or none does. A returned size
--                             43 then makes nobody read all who want a 42. All up to the label `passed` are on shelves.
--   'f' prefix FF from        the shelves whose names start so have had units back, and are looked at from there on
--   'h' label NUL shelf       the first on a shelf that may have room again

local STOCK_SHELF, RETRY_SHELF = 's', 'r' -- a quota's name starts with QUOTA, and an allowance's with BUYER

local loaded_line
function line()
  if loaded_line then return loaded_line end

  -- LINES is written as the run goes, so nothing may fail later. Only a line needs these two commands in an ACL.
  for _, command in ipairs({{'ZRANK', LINES, ''}, {'ZRANGE', LINES, '0', '0'}}) do
    local outcome = redis.pcall(unpack(command))
    if type(outcome) == 'table' and outcome.err and not find(outcome.err, 'WRONGTYPE') then error('SECKILL_DENIED ' .. command[1]) end
  end
  if not (call('ZSCORE', LINES, '') and call('ZSCORE', DUE, '') and call('XLEN', QUEUE)) or call('EXISTS', QUEUE) == 0 then
    error(UNSURE)
  end

  local L, lines, unwritten, unwritten_count = {}, {}, {}, 0
  local next_count = format('%d', tonumber(count, 16) + 1)
  L.next_count = next_count

  -- Adds a member to LINES. They are written together, before anything next reads or removes one.
  function L.index(member)
    unwritten_count = unwritten_count + 2
    unwritten[unwritten_count - 1] = '0'
    unwritten[unwritten_count] = member
  end

  function L.call(command, ...)
    for first = 1, unwritten_count, FIELDS_AT_A_TIME do
      call('ZADD', LINES, unpack(unwritten, first, math.min(first + FIELDS_AT_A_TIME - 1, unwritten_count)))
    end
    unwritten_count = 0
    return command and call(command, LINES, ...)
  end

  -- Returns the first members that start with a prefix, from one on, each without the sale's part.
  function L.list(sale, prefix, from, how_many)
    local base = sale.id .. '\0'
    local members = L.call('ZRANGE', '[' .. base .. from, '(' .. base .. prefix .. '\255\255', 'BYLEX', 'LIMIT', '0', how_many)
    for i = 1, #members do members[i] = sub(members[i], #base + 1) end
    return members
  end

  function L.open(sale)
    local state = lines[sale]
    if not state then
      local waiting, last_score, seed, passed = match(get(LINE .. sale.id) or '0 0 - ', '^(%d+) (%d+) (%S+) (.*)$')
      state = {waiting = waiting + 0, last_score = last_score + 0, seed = seed, passed = passed, base = sale.id .. '\0'}
      lines[sale] = state
    end
    return state
  end

  function L.label(score, user) return sub('0000000000000000', #score + 1) .. score .. user end

  -- Returns a user's place, or nil. Its wish is as model.EncodeWish writes it.
  function L.place(sale, user)
    local field = PLACE .. sale.id .. '\0' .. user
    local score, taken, shelf, wish = match(get(field) or '', '^(%d+) (%d+)\255([^\255]*)\255(.*)$')
    return score and {user = user, field = field, score = score, count = taken, shelf = shelf, wish = wish, label = L.label(score, user)}
  end

  function L.is_over(sale) return sale.ended and (sale.stop == PAUSED or not sale.line_is_due) end

  -- Has the line served: by the next buyer, or else by some instance's heartbeat. A serving that is due when the sale
  -- ends is finished, unless the sale is paused, but none falls due afterwards.
  function L.make_due(sale)
    if not sale.has_line then return end
    local state = L.open(sale)
    sale.line_is_due = state.waiting > 0 and not L.is_over(sale)
    state.scheduled = sale.line_is_due
  end

  -- Follows anything that may have made room under a name, or with `is_prefix`, under all that start so.
  function L.wake(sale, name, is_prefix)
    local prefix = is_prefix and name or name .. '\254'
    if L.list(sale, 's' .. prefix, 's' .. prefix, '1')[1] then L.index(sale.id .. '\0f' .. prefix .. '\255') end
    L.make_due(sale)
  end

  function L.shelve(sale, place, shelf)
    local base = sale.id .. '\0s'
    if place.shelf ~= '' then L.call('ZREM', base .. place.shelf .. '\254' .. place.label) end
    L.index(base .. shelf .. '\254' .. place.label)
    changed[place.field] = place.score .. ' ' .. place.count .. '\255' .. shelf .. '\255' .. place.wish
  end

  function L.add_place(sale, state, field, user, score, taken, wish, claims)
    if state.waiting == 0 then L.index(state.base .. 'o') end -- positions count from this member
    L.index(state.base .. 'o' .. L.label(score, user))
    changed[field] = score .. ' ' .. taken .. '\255\255' .. wish
    state.waiting, sale.has_waiting = state.waiting + 1, true
    if claims then quotas().add(claims, 0, 1) end
  end

  function L.remove_place(sale, place)
    local state = L.open(sale)
    L.call('ZREM', state.base .. 'o' .. place.label, state.base .. 's' .. place.shelf .. '\254' .. place.label)
    changed[place.field] = false
    state.waiting = state.waiting - 1
    local claims = quotas().claims_in(sale, place.wish)
    if claims then quotas().add(claims, 0, -1) end
  end

  -- Removes a place, and has the instance remember that, in case Redis forgets it.
  function L.end_place(sale, place)
    L.remove_place(sale, place)
    L.endings = L.endings or {''}
    L.endings[#L.endings + 1] = 'P' .. next_count .. ' -1 ' .. sale.id .. '\255' .. place.user .. '\255'
  end

  -- An order that uses up a user's allowance also ends their place, or a refund would have them served again.
  function L.end_place_if_satisfied(sale, buyer)
    local place = sale.has_waiting and buyer.held >= sale.limit and L.place(sale, sub(buyer.field, #sale.id + 3))
    if place then L.end_place(sale, place) end
  end

  function L.position(sale, place)
    local base = sale.id .. '\0o'
    return (L.call('ZRANK', base .. place.label) or 0) - (call('ZRANK', LINES, base) or 0)
  end

  -- An order's key names the place that it came from, so the orders say who has been served, even those that a
  -- restore has brought back beside the place. Returns the scores that a buyer has used, and the event and score of
  -- the last such order that still holds its units. Once a run has read enough, it returns nil.
  local orders_left = 2500
  function L.served(sale, buyer)
    if buyer.orders == 0 then return {} end
    if orders_left < 0 then return nil end
    local used = {}
    buyers().each_tagged(sale, buyer, ':L', function(key, event)
      orders_left = orders_left - 1
      local score = match(key, '^' .. LINE_KEY_PREFIX .. '(%d+)$')
      if score then used[score] = true end
      local state = match(event, '\255(%d?)[^\255]*$')
      if score and (state == '' or state == '0' or state == '3') and score + 0 > (used.holding_score or -1) then
        used.holding, used.holding_score = event, score + 0 -- as it was made, Pending or Confirmed
      end
    end)
    return used
  end

  -- Redis can go back to a place that was served since, or that was left for a later one which was.
  function L.is_used_up(place, used)
    return used[place.score] or place.score + 0 < (used.holding_score or -1)
  end

  flushers = flushers or {}
  flushers[#flushers + 1] = function()
    L.call()
    if L.endings then events = (events or '') .. table.concat(L.endings, '\0') end
    for sale, state in pairs(lines) do
      if state.waiting == 0 then
        state.passed, sale.line_is_due = '', false
      end
      local stored = format('%d %d %s ', state.waiting, state.last_score, state.seed) .. state.passed
      if stored ~= get(LINE .. sale.id) then changed[LINE .. sale.id] = stored end
      local term = state.waiting == 0 and 'empty' or sale.line_is_due and 'due' or sale.ended and 'ended' or 'waiting'
      if sale.has_line and term ~= match(sale.terms, '^%d+ (%a+)') then set_term(sale, LINE_TERM, term) end
      if sale.line_is_due and state.scheduled then
        local starts_at = sale.not_started and match(sale.terms, '^%S+ %S+ %S+ %S+ %S+ %S+ (%S+)')
        schedule(starts_at or AT_ONCE, LINE_JOB .. sale.id)
      end
    end
  end

  loaded_line = L
  return L
end
