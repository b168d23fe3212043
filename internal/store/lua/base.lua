-- The names that every script has. docs/architecture.md describes what is stored under them.
--
-- Redis does not undo a script that fails, so each reads and checks all that it needs before it writes.
-- Names in capitals are constants, whose values inline.go writes in place.

local STATE, QUEUE, DUE, LINES, SALES, PARKED = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5], KEYS[6]

-- Fields of STATE. A block's is its name, and its orders' changes add a dot and the index. fields.go has the same.
local HEAD = 'h'
-- These are followed by a sale's ID.
local SALE, SETTINGS, WRITTEN_OFF, SALE_STOPS, PARKED_COUNT, LINE, DRAWN = 's', 't', 'o', 'g', 'k', 'l', 'v'
-- These are followed by a sale's ID, a NUL, which no ID has, and a user's ID or a quota's name.
local BUYER, QUOTA, PLACE = 'u', 'q', 'w'
-- These are followed by an instance, a receipt, a parked order, a block and a number.
local MEMBER, RECEIPT, PARKED_ORDER, UNTOLD, HELD_BACK = 'i', 'r', 'p', 'n', 'z'
-- These follow a receipt's name. The receipt has the number of its last write, and these fields the reply: see commit.lua.
local KEPT_REPLY, KEPT_ENTRY = '+', '&'

-- Members of DUE, besides the names of blocks: a line to serve, a deletion to finish, an instance to strike off
-- the roll, the end of a place to forget, and a sale to rebuild.
local LINE_JOB, DELETION_JOB, MEMBER_JOB, ENDING_JOB, REBUILD_JOB = 'L', 'D', 'I', 'X', 'R'
local AT_ONCE = '1' -- as a score there, whatever the clock does

local LINE_KEY_PREFIX = 'seckill:line:' -- starts the idempotency key of each order that a line makes

-- Reply codes. reply.go has the same list.
local OK, OUT_OF_STOCK, DUPLICATE, LIMIT_EXCEEDED, REPEAT = '0', '1', '2', '3', '4'
local NOT_STARTED, ENDED, PAUSED, NOT_FOUND, DAMAGED = '5', '6', '7', '8', '9'
local BUSY, NO_ORDER, ORDER_STATE, ALREADY_PAID, QUOTA_EXCEEDED, NO_IDS = 'B', 'N', 'S', 'A', 'Q', 'I'
local LINE_FIRST, NO_LINE, NOT_IN_LINE, JOINED = 'F', 'W', 'U', 'J'
local POSTPONED = 'P' -- the run has done enough work
local CONFLICT = 'C' -- what Go had read has changed since

-- The error of a script that has written nothing, because the partition is not as the instance knows it.
local UNSURE = 'SECKILL_UNSURE of the partition'

local call, find, match, sub, format = redis.call, string.find, string.match, string.sub, string.format

local time = redis.call('TIME')
local seconds, microseconds = time[1] + 0, time[2] + 0
local now = seconds * 1000 + (microseconds - microseconds % 1000) / 1000
local now_text = format('%d', now) -- `..` would keep only 14 digits of a number
