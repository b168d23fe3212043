-- Counts quotas, for purchases, changes, the line and the merge alike. A name's field is
--
--   used uses limit max givenAt writtenOff { time:units }
--
-- used is the units that orders hold. uses is how many orders and places need the field, which goes with the last.
-- If the sale owns the name, givenAt is 'own', and the limit is the settings' max less all that was written off.
-- Otherwise max is the latest that a call gave, and the limit is that less the write-offs since, which are listed so
-- that a merge can bring the two in any order. A '-' in front marks a merged limit that nothing uses yet, which the
-- sweep removes after a while.
--
-- An order's *claims* are a flat list, with three items for each of its quotas: the field, the units, and the Max.

local LIMIT_KEPT_MS = 600000
local TIMES_LISTED = 16

local loaded_quotas
function quotas()
  if loaded_quotas then return loaded_quotas end
  local loaded = {} -- by field

  local function decode(stored)
    if not stored then return {used = 0, uses = 0, limit = -1, max = 0, given_at = false, off = 0, later = '', changed = false} end
    local mark, used, uses, limit, max, given_at, off, later = match(stored, '^(%-?)(%d+) (%d+) (%d+) (%d+) (%w+) (%d+)(.*)')
    if not used then return {used = 0, uses = 1, limit = 0, max = 0, given_at = 'own', off = 0, later = ''} end -- it allows nothing
    local quota = {
      used = used + 0, uses = uses + 0, limit = limit + 0, max = max + 0, given_at = given_at, off = off + 0, later = later,
      changed = false,
    }
    if mark ~= '' then quota.is_kept = true end
    return quota
  end

  local function quota_at(field, stored)
    local quota = loaded[field]
    if not quota then
      quota = decode(changed[field] or stored or call('HGET', STATE, field))
      loaded[field] = quota
    end
    return quota
  end

  local function name_of(sale, field) return sub(field, #sale.id + 3) end

  -- A raise goes first to those who wait.
  local function set_limit(sale, field, quota, limit)
    if limit > quota.limit and sale.has_waiting then line().wake(sale, QUOTA .. name_of(sale, field)) end
    quota.limit, quota.changed = math.max(limit, 0), true
  end

  local function join(items, separator) -- miniredis cannot join a long list at once
    local text = ''
    for first = 1, #items, FIELDS_AT_A_TIME do
      text = text .. separator .. table.concat(items, separator, first, math.min(first + FIELDS_AT_A_TIME - 1, #items))
    end
    return text
  end

  -- The list of write-offs may be long, so a run notes its own in `offs`, by time, and this works out the list and the limit at
  -- its end. Where no merge is under way, no Max can yet come between the older ones, and their units go to the next time.
  local function settle(quota)
    local offs, times, items, carried, limit = quota.offs, {}, {}, 0, quota.max
    for at, units in string.gmatch(quota.later, '(%d+):(%d+)') do offs[at + 0] = (offs[at + 0] or 0) + units end
    for at in pairs(offs) do
      if at >= (quota.given_at or 0) + 0 then times[#times + 1] = at end
    end
    table.sort(times)
    for i, at in ipairs(times) do
      carried = carried + offs[at] -- which is negative if a merge takes back one that has gone to a later time
      if carried > 0 and (quota.is_merged or i > #times - TIMES_LISTED) then
        items[#items + 1], limit, carried = format('%d:%d', at, carried), limit - carried, 0
      end
    end
    quota.later, quota.limit = join(items, ' '), math.max(limit, 0)
  end

  -- Nothing in a merge goes by a limit, so that can wait for `settle`.
  local function note_merge(sale, field, quota)
    quota.offs, quota.is_merged, quota.changed = quota.offs or {}, true, true
    if sale.has_waiting then line().wake(sale, QUOTA .. name_of(sale, field)) end
  end

  local limit_events = {}
  local function remember(sale, field, quota)
    limit_events[#limit_events + 1] = 'L' .. quota.given_at .. format(' %d ', quota.max) .. sale.id .. '\255' .. name_of(sale, field)
  end

  local Q = {}

  -- Returns the claims in a record or a wish, or false.
  function Q.claims_in(sale, text)
    local start = find(text, '\253', 1, true)
    if not start then return false end
    local claims, n = {}, 0
    for units, max, name in string.gmatch(sub(text, start), '\253(%d+) (%d+) ([^\253\255]+)') do
      claims[n + 1] = QUOTA .. sale.id .. '\0' .. name
      claims[n + 2] = units + 0
      claims[n + 3] = max + 0
      n = n + 3
    end
    return claims
  end

  -- Takes a call's Max as the limit of each name that the sale does not own.
  function Q.set_limits(sale, claims)
    for i = 1, #claims, 3 do
      local quota, max = loaded[claims[i]] or quota_at(claims[i]), claims[i + 2]
      if quota.uses == 0 and quota.given_at ~= 'own' then
        quota.limit, quota.max, quota.given_at = max, max, now_text -- stored only if something comes to use it
      elseif (quota.limit ~= max or quota.max ~= max) and quota.given_at ~= 'own' then
        quota.max, quota.later, quota.offs, quota.given_at = max, '', nil, format('%d', math.max(now, quota.given_at + 1))
        set_limit(sale, claims[i], quota, max)
        remember(sale, claims[i], quota)
      end
    end
  end

  -- Takes a Max that was given at some time, unless a later one is known.
  function Q.merge_limit(sale, field, max, given_at)
    local quota = quota_at(field)
    if quota.given_at == 'own' then return end
    local known_at = quota.given_at and quota.given_at + 0 or -1
    if given_at < known_at or given_at == known_at and max >= quota.max then return end
    quota.max, quota.given_at = max, format('%d', given_at)
    if quota.later == '' and not quota.offs then set_limit(sale, field, quota, max) else note_merge(sale, field, quota) end
  end

  -- Keeps a name's limit for a while, if the merge leaves it unused: another instance may yet hand back what uses it.
  function Q.keep(field)
    local quota = quota_at(field)
    quota.to_keep, quota.changed = true, true
  end

  -- Does the same for those of some claims' names that have a limit already.
  function Q.keep_known(claims)
    for i = 1, claims and #claims or 0, 3 do
      if quota_at(claims[i]).given_at then Q.keep(claims[i]) end
    end
  end

  -- Has the instance remember the limits that a place was the first to use, since a wish does not say when it was made.
  function Q.remember_new(sale, claims)
    for i = 1, #claims, 3 do
      local quota = quota_at(claims[i])
      if quota.uses == 1 and quota.given_at ~= 'own' then remember(sale, claims[i], quota) end
    end
  end

  -- Makes a name the sale's own, or with a max of nil, no longer so.
  function Q.own(sale, field, max)
    local quota = quota_at(field)
    quota.max, quota.later, quota.given_at = max or math.max(quota.limit, 0), '', max and 'own' or now_text
    set_limit(sale, field, quota, max and max - quota.off or quota.max)
  end

  -- Returns how many more units a name can give, and whether anything is known of it.
  function Q.room(field)
    local quota = quota_at(field)
    return quota.limit - quota.used, quota.uses > 0 or quota.given_at == 'own'
  end

  -- Returns a name's limit, or nil if it is the sale's own or unknown.
  function Q.given_limit(field)
    local quota = quota_at(field)
    return quota.given_at and quota.given_at ~= 'own' and quota.limit or nil
  end

  -- Returns whether orders hold more under a name than it would allow with a max of the sale's own.
  function Q.would_exceed(field, max)
    local quota = quota_at(field)
    return quota.used > math.max(max - quota.off, 0)
  end

  -- Returns nil if each quota has room, and otherwise QUOTA_EXCEEDED joined to 'unitsLeft name'.
  function Q.shortage(sale, claims)
    for i = 1, #claims, 3 do
      local quota = loaded[claims[i]] or quota_at(claims[i])
      if quota.used + claims[i + 1] > quota.limit then
        local left = quota.limit - quota.used
        return QUOTA_EXCEEDED .. (left > 0 and format('%d ', left) or '0 ') .. name_of(sale, claims[i])
      end
    end
  end

  -- Counts an order or a place in or out: its units `holding` times, and its use of each name `using` times.
  function Q.add(claims, holding, using)
    for i = 1, #claims, 3 do
      local quota = loaded[claims[i]] or quota_at(claims[i])
      quota.used, quota.uses, quota.changed = quota.used + holding * claims[i + 1], quota.uses + using, true
    end
  end

  function Q.take(claims) Q.add(claims, 1, 1) end

  -- Takes an order's units out of its quotas' limits, as of a time, or in a merge with a sign of -1 puts them back.
  function Q.write_off(sale, claims, sign, at, is_merge)
    for i = 1, #claims, 3 do
      local field, quota, units = claims[i], quota_at(claims[i]), sign * claims[i + 1]
      quota.off = math.max(quota.off + units, 0)
      if quota.given_at == 'own' then
        set_limit(sale, field, quota, quota.max - quota.off)
      else
        if is_merge then note_merge(sale, field, quota) else set_limit(sale, field, quota, quota.limit - units) end
        local time_listed, offs = is_merge and at or math.max(at, (quota.given_at or 0) + 0), quota.offs or {}
        quota.offs, offs[time_listed] = offs, (offs[time_listed] or 0) + units
      end
    end
  end

  local usual = '1 1 1 1 ' .. now_text .. ' 0' -- as for each new phone or card

  -- Returns what is stored under a group's names, or nothing if they are all loaded.
  local function read_group(group)
    for i = 3, #group do
      if not loaded[group[i]] then return call('HMGET', STATE, unpack(group, 3)) end
    end
  end

  -- Takes the claims of a block, each of whose purchases takes one unit of a name, if all fit and none changes a limit. It
  -- returns whether it has. The claims come in groups: units, a Max, and the fields of all the names that have those.
  -- A new name gets no table, which would cost as much as reading and writing it.
  function Q.take_all(groups)
    for g = 1, #groups do
      local group = groups[g]
      local units, max, stored = group[1], group[2], read_group(group)
      for i = 3, #group do
        local field = group[i]
        local quota = loaded[field] or (stored[i - 2] or changed[field]) and quota_at(field, stored[i - 2])
        local is_other_limit = quota and quota.given_at ~= 'own' and (quota.limit ~= max or quota.max ~= max)
        if is_other_limit or units > (quota and quota.limit - quota.used or max) then return false end
      end
    end
    for g = 1, #groups do
      local group = groups[g]
      local units, max, as_new = group[1], group[2], nil
      for i = 3, #group do
        local quota = loaded[group[i]]
        if quota then
          quota.used, quota.uses, quota.changed = quota.used + units, quota.uses + units, true
        else
          as_new = as_new or max == 1 and usual or format('%d %d %d %d %s 0', units, units, max, max, now_text)
          changed[group[i]] = as_new
        end
      end
    end
    return true
  end

  local function encode(quota)
    local is_unused = quota.uses <= 0 and quota.given_at ~= 'own'
    if is_unused and not quota.is_kept then return false end
    if quota.given_at == now_text and quota.used == 1 and quota.uses == 1 and quota.limit == 1 and quota.off == 0 then return usual end
    return format('%s%d %d %d %d %s %d', is_unused and '-' or '', math.max(quota.used, 0), math.max(quota.uses, 0),
      math.max(quota.limit, 0), quota.max, quota.given_at or '0', quota.off) .. quota.later
  end

  flushers = flushers or {}
  flushers[#flushers + 1] = function()
    if limit_events[1] then events = (events or '') .. join(limit_events, '\0') end
    for field, quota in pairs(loaded) do
      if quota.offs then settle(quota) end
      if quota.to_keep and quota.uses <= 0 and quota.given_at ~= 'own' then
        quota.is_kept = true
        call('ZADD', DUE, format('%d', now + LIMIT_KEPT_MS), ENDING_JOB .. field) -- a merge may have too many for `schedule`
      end
      if quota.changed then changed[field] = encode(quota) end
    end
  end

  loaded_quotas = Q
  return Q
end
