-- Joins lines, leaves them, reads places, and serves a line.
--
-- ACTION  'join', 'leave' or 'read'. FIELDS are for each sale its field, and for each of its users their place's and
--           their entry's. SIZES is JSON: how many users each sale has.
--         'serve' or 'list'. FIELDS is one sale's.
-- JOINS   for 'join', JSON: the `seeds` from which Go has worked out each sale's `scores` in the draw, and which of the
--           wishes each user `uses`; the wishes are the further arguments. For 'list', the label to go on after.
-- Reply   'serve': OK or POSTPONED, and how many orders it made. 'list': OK, the first position, or 0 before the draw,
--           then each label and wish. Either may be just the sale's fault or NO_LINE. The others have for each sale
--           its seed and the position of its last place, or -1 before the draw, and for each user:
--             JOINED and the score, for a new place
--             OK and 'position score count' FF wish, for one that they had
--             REPEAT and the order that they were served, while it holds its units
--             or why they have no place

local ACTION, SIZES, JOINS, FIRST_WISH = ARGV[3], ARGV[4], ARGV[5], 6
local FIRST_LATE_SCORE = 281474976710656 -- 2 ^ 48, above every score of the draw
local PLACES_IN_A_PAGE = 256

if ACTION ~= 'join' then cache_fields() end -- which would cost a crowd of newcomers more than it spares the others

local function fault_of(sale) return sale.fault or not sale.has_line and NO_LINE end

-- Returns the answer for a user who has a place or was served, or nil. It also returns what line.lua's `served` does.
local function find_place(sale, user, buyer)
  local L = line()
  local place, used = L.place(sale, user), L.served(sale, buyer)
  if not used then return POSTPONED end
  if place and not L.is_used_up(place, used) then
    return OK .. format('%d ', is_drawn(sale) and L.position(sale, place) or 0) .. place.score .. ' ' .. place.count .. '\255' .. place.wish
  end
  return used.holding and REPEAT .. used.holding, used, place
end

-- A latecomer's score is a time, so that it differs from those of their earlier places, even ones that Redis has lost.
local earliest_late_score = math.max(math.min(now * 1000, 2 ^ 52), FIRST_LATE_SCORE)
local function next_late_score(state, used)
  state.last_score = state.last_score < earliest_late_score and earliest_late_score or state.last_score + 1
  local score = format('%d', state.last_score)
  return used and used[score] and next_late_score(state, used) or score
end

-- Only the allowance can refuse a place, or a quota that nobody has heard of and that could never have room.
local function judge_wish(sale, buyer, wish)
  if sale.ended then return ENDED end
  local verdict = decide({remaining = math.huge, limit = sale.limit}, buyer, wish.quantity)
  if verdict ~= OK then return verdict end
  for i = 1, wish.claims and #wish.claims or 0, 3 do
    local room, is_known = quotas().room(wish.claims[i])
    if not is_known and room < wish.claims[i + 1] then return quotas().shortage(sale, {unpack(wish.claims, i, i + 2)}) end
  end
  return OK
end

local function join_all(sale, first, size, joins, nth, users_before)
  local L, wishes, scores, uses, user_at, n = line(), {}, joins.scores, joins.uses, #sale.id + 3, #reply
  local state, has_draw, has_joins = L.open(sale), is_drawn(sale), false
  local is_stale = not has_draw and state.seed ~= joins.seeds[nth]
  local wish, use_in_hand, newcomers_verdict

  for i = 1, size do
    local at, use = first + 2 * i - 1, uses[users_before + i] or 0
    if use ~= use_in_hand then
      local text = ARGV[FIRST_WISH + use]
      wish = wishes[use] or {text = text, quantity = (match(text, '^%d+') or 1) + 0, claims = text ~= '' and quotas().claims_in(sale, text)}
      wishes[use], use_in_hand, newcomers_verdict = wish, use, nil
      if wish.claims then quotas().set_limits(sale, wish.claims) end
    end

    local field = fields[at]
    local user = sub(field, user_at)
    local answer, used, stale
    if found[at] or found[at + 1] or changed[field] then
      local buyer = buyers().read(fields[at + 1], found[at + 1])
      cached[field], use_in_hand = found[at], nil
      answer, used, stale = find_place(sale, user, buyer)
      if stale and not answer then
        L.end_place(sale, stale) -- those behind it move up, so the batch's positions are out of date
        is_stale = true
      end
      answer = answer or is_stale and POSTPONED or judge_wish(sale, buyer, wish)
    else
      newcomers_verdict = newcomers_verdict or judge_wish(sale, {held = 0, orders = 0}, wish)
      answer = is_stale and POSTPONED or newcomers_verdict
    end

    if answer == OK then
      local score = has_draw and next_late_score(state, used) or scores[users_before + i]
      L.add_place(sale, state, field, user, score, L.next_count, wish.text, wish.claims)
      if wish.claims then quotas().remember_new(sale, wish.claims) end
      answer, has_joins = JOINED .. score, true
    end
    reply[n + i] = answer
  end
  is_change = is_change or has_joins
  if has_joins and sale.remaining > 0 then L.make_due(sale) end
end

local function leave_or_read(sale, at)
  local user = sub(fields[at], #sale.id + 3)
  if ACTION == 'read' then return find_place(sale, user, buyers().read(fields[at + 1], found[at + 1])) or NOT_IN_LINE end
  local place = line().place(sale, user)
  if place then line().end_place(sale, place) end
  return OK
end

local function serve(sale)
  if fault_of(sale) then
    call('ZREM', DUE, LINE_JOB .. sale.id) -- a stopped sale's line is woken when it resumes
    reply[4] = fault_of(sale)
  else
    local _, can_go_on = serving().serve(sale, decide)
    reply[4], reply[5] = can_go_on and POSTPONED or OK, format('%d', serving().orders)
  end
  return commit()
end

local function list(sale)
  reply[4] = fault_of(sale) or OK
  if reply[4] ~= OK then return reply end
  for i, member in ipairs(line().list(sale, 'o', 'o' .. JOINS .. '\0', PLACES_IN_A_PAGE)) do
    local place = line().place(sale, sub(member, 18)) or {label = sub(member, 2), wish = ''}
    if i == 1 then reply[5] = format('%d', is_drawn(sale) and line().position(sale, place) or 0) end
    reply[2 * i + 4], reply[2 * i + 5] = place.label, place.wish
  end
  return reply
end

-- A full Redis refuses only a joining. The stock and the line bound what the others can add.
if ACTION ~= 'join' then call('HDEL', STATE, '') end
if ACTION == 'serve' or ACTION == 'list' then return (ACTION == 'serve' and serve or list)(sale_of(sub(fields[FIRST_FIELD], 2))) end

local joins, at, users_before = ACTION == 'join' and cjson.decode(JOINS), FIRST_FIELD, 0
for nth, size in ipairs(cjson.decode(SIZES)) do
  cached[fields[at]] = found[at]
  local sale = sale_of(sub(fields[at], 2))
  local fault = fault_of(sale)
  local state = not fault and line().open(sale)
  reply[#reply + 1] = state and state.seed or ''
  reply[#reply + 1] = format('%d', state and is_drawn(sale) and state.waiting or -1)
  if joins and not fault then
    join_all(sale, at, size, joins, nth, users_before)
  else
    for i = 1, size do reply[#reply + 1] = fault or leave_or_read(sale, at + 2 * i - 1) end
  end
  at, users_before = at + 1 + 2 * size, users_before + size
end
if ACTION == 'read' then return reply end
if not is_change then call('HDEL', STATE, '') end
return commit()
