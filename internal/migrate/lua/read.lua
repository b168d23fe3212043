-- Reads an old partition. A key of the wrong type counts as lost, as it did in the earlier releases. It writes nothing.
--
-- KEYS    meta, sales, blocks, holds, queue and parked; for a sale, its stock, order, line and wishes keys follow
-- ACTION  one of the functions in `actions`, which say what they take and reply

local META, SALES, BLOCKS, DEADLINES, QUEUE, PARKED, STOCK, BUYERS, LINE, WISHES = unpack(KEYS)
local call, actions = redis.call, {}

local function is(kind, key) return call('TYPE', key).ok == kind end
local function field(key, name) return is('hash', key) and call('HGET', key, name) or '' end
local function decimal(number) return string.format('%d', number) end

local function is_denied(...)
  local outcome = redis.pcall(...)
  local text = type(outcome) == 'table' and outcome.err or ''
  return text:find('NOPERM') or text:find('ACL') or text:find("can't run") or text:find("can't access")
end

-- Reply: those of the given commands that the ACL denies on the last key. Redis 6.2 cannot be asked, so each is tried on that
-- key, which does not exist, with arguments that can write nothing.
function actions.denied()
  local reply = {}
  for i = 2, #ARGV do
    local words = {}
    for word in ARGV[i]:gmatch('%S+') do words[#words + 1] = word == 'key' and KEYS[#KEYS] or word end
    if is_denied(unpack(words)) then reply[#reply + 1] = words[1] end
  end
  return reply
end

-- Reply: how many orders are queued.
function actions.depth() return {decimal(tonumber(field(META, 'depth'), 16) or 0)} end

-- Reply: the next cursor; the hash's size; then fields and values.
function actions.scan(name, cursor, count)
  local key = ({sales = SALES, blocks = BLOCKS, parked = PARKED})[name]
  if not is('hash', key) then return {'0', '0'} end
  local page = call('HSCAN', key, cursor, 'COUNT', count)
  local reply = {page[1], decimal(call('HLEN', key))}
  for i, text in ipairs(page[2]) do reply[i + 2] = text end
  return reply
end

-- Reads whole entries from an ID on, until it has some bytes. Reply: for each block, its entry's ID and its text.
function actions.queue(from, bytes)
  local reply, room = {}, bytes + 0
  while room > 0 and is('stream', QUEUE) do
    local entries = call('XRANGE', QUEUE, from, '+', 'COUNT', '8')
    for _, entry in ipairs(entries) do
      for i = 2, room > 0 and #entry[2] or 0, 2 do
        reply[#reply + 1] = entry[1]
        reply[#reply + 1] = entry[2][i]
        room = room - #entry[2][i]
      end
      from = '(' .. entry[1]
    end
    if #entries < 8 then break end
  end
  return reply
end

-- Reply: the sale's mark; its remaining and pending units; 1 if its epoch is the partition's; its highest limit; its pages of
-- offers; how many in its line were passed over; 1 if recovery has yet to stop the partition's sales after a loss.
function actions.sale(id)
  local epoch = is('zset', DEADLINES) and call('ZSCORE', DEADLINES, '') and field(BLOCKS, 'epoch') or ''
  return {
    field(SALES, '\0stopped ' .. id), call('MGET', STOCK)[1] or '', field(BUYERS, '\0pending'),
    epoch ~= '' and epoch == field(BUYERS, '\0epoch') and '1' or '', field(BUYERS, '\0limit'), field(BUYERS, '\0offers'),
    field(WISHES, '\0passed'), field(META, 'server') ~= '' and field(META, 'lost') ~= field(META, 'stopped') and '1' or '',
  }
end

-- Reply: a page of the orders that waited for the sale's rebuild, as blocks joined by NUL.
function actions.offers(page) return {field(BUYERS, '\0offers' .. page)} end

-- Reads places by their ranks, of which 0 is nobody's. A place is no use without its wish. Reply: how many there are in all;
-- then each user, score and wish.
function actions.places(first, last)
  if not is('zset', LINE) or field(WISHES, '') == '' then return {'0'} end
  local reply, page = {decimal(call('ZCARD', LINE) - 1)}, call('ZRANGE', LINE, first, last, 'WITHSCORES')
  for i = 1, #page, 2 do
    reply[#reply + 1] = page[i]
    reply[#reply + 1] = page[i + 1]
    reply[#reply + 1] = call('HGET', WISHES, page[i]) or ''
  end
  return reply
end

return actions[ARGV[1]](ARGV[2], ARGV[3], ARGV[4])
