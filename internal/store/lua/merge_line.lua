-- Merges places, and the limits of names that sales do not own. Of one user's events in a line the latest stands, so
-- an ending is kept for a while, in case the joining is handed back after it.
--
-- ARGV   for each event: its sale's ID and shard; the user, or the quota's name; its count, or time; the score, which
--        is -1 for an ending, or the Max; and the wish, or FF for a limit
-- Reply  for each event, 1 if it changed a place, or else 0

if find(epoch, 'calling', 1, true) then call('HDEL', STATE, '') end -- see merge.lua

local FIRST_EVENT, WORDS = 3, 6
local ENDING_KEPT_MS = 600000

local function merge_limit(sale, name, given_at, max)
  local field = QUOTA .. sale.id .. '\0' .. name
  quotas().merge_limit(sale, field, max + 0, given_at + 0)
  quotas().keep(field)
end

local function merge_place(sale, user, taken, score, wish)
  local L, field = line(), PLACE .. sale.id .. '\0' .. user
  local old, stored_count = L.place(sale, user), (match(get(field) or '', '^%S+ (%d+)') or -1) + 0
  -- One run can end a user's place and then give them another, but never the other way round.
  if taken + 0 < stored_count or taken + 0 == stored_count and (old or score == '-1') then return false end
  local state = L.open(sale)
  if old then
    quotas().keep_known(quotas().claims_in(sale, old.wish))
    L.remove_place(sale, old)
  end
  if score == '-1' then
    changed[field] = '- ' .. taken
    schedule(format('%d', now + ENDING_KEPT_MS), ENDING_JOB .. field)
    return old ~= nil
  end

  local claims = quotas().claims_in(sale, wish)
  -- When a wish was made is not known, so its Max stands only if no order or later call says otherwise.
  for i = 1, claims and #claims or 0, 3 do quotas().merge_limit(sale, claims[i], claims[i + 2], 0) end
  L.add_place(sale, state, field, user, score, taken, wish, claims)
  state.last_score = math.max(state.last_score, score + 0)
  if state.passed ~= '' and score + 0 <= sub(state.passed, 1, 16) + 0 then
    L.shelve(sale, L.place(sale, user), RETRY_SHELF .. '\254')
    L.wake(sale, RETRY_SHELF)
  end
  L.make_due(sale)
  return true
end

for at = FIRST_EVENT, #ARGV, WORDS do
  local id, shard, name, order, number, wish = unpack(ARGV, at, at + WORDS - 1)
  local is_merged = false
  if not is_deleted(sale_of(id)) then
    local sale = sale_or_blank(id, shard)
    if wish == '\255' then
      merge_limit(sale, name, order, number)
    else
      is_merged = merge_place(sale, name, order, number, wish)
    end
  end
  is_change = is_change or is_merged
  reply[#reply + 1] = is_merged and '1' or '0'
end
return commit()
