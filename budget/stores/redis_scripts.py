"""The Redis store's Lua. Amounts cross it only as strings, because Lua's numbers are doubles."""

from budget.stores.base import LATER_TURNS

KEPT_CHANGES = 10_000
# Other clients wait while a script runs, so one that reads stops at these.
FIELDS_PER_PAGE = 2000
_BYTES_PER_PAGE = 2_000_000

# ARGV: the format, terms, and a zero call count and exposure, as fields and values.
CREATE = """
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HSET', KEYS[1], unpack(ARGV)) end
"""

# ARGV[1]: a JSON list of fields. Gives the head, the rate window, the time, and a page of those fields.
LOAD = f"""
local key = KEYS[1]
local reply = redis.call('HMGET', key,
    'format', 'terms', 'call_count', 'exposure', 'changes', 'calls_per_minute')
local time, window, size = redis.call('TIME'), {{}}, 0
local limit, count = tonumber(reply[6]), tonumber(reply[3])
for later = 0, limit and count and {LATER_TURNS} or -1 do
    local at = redis.call('HGET', key, string.format('turn:%d', count - limit + later))
    if not at then break end
    window[later + 1] = at
    if tonumber(at) <= time[1] * 1e6 + time[2] then break end
end
reply[6], reply[7], reply[8] = window, time[1], time[2]
for i, field in ipairs(cjson.decode(ARGV[1])) do
    reply[8 + i] = redis.call('HGET', key, field)
    size = size + #(reply[8 + i] or '')
    if size > {_BYTES_PER_PAGE} then break end
end
return cjson.encode(reply)
"""

# ARGV[1]: a JSON object. Gives 0, having written nothing, if the step's view no longer holds.
# Another call's change to the totals does not undo a step, or a distant client would never get its turn.
SAVE = f"""
local key, step = KEYS[1], cjson.decode(ARGV[1])
for field, value in pairs(step.expect) do
    if redis.call('HGET', key, field) ~= value then return 0 end
end
if step.exposure_delta then
    local exposure = redis.call('HGET', key, 'exposure')
    if exposure == step.old_exposure then
        step.write.exposure = step.new_exposure
    elseif exposure and tonumber(exposure) <= step.exposure_at_most then
        redis.call('HINCRBY', key, 'exposure', step.exposure_delta)
    else
        return 0
    end
end
if step.new_calls then redis.call('HINCRBY', key, 'call_count', step.new_calls) end
if step.before then
    local number = redis.call('HINCRBY', key, 'changes', 1)
    step.write[string.format('change:%d', number % {KEPT_CHANGES})] = step.before
end
for field, value in pairs(step.write) do redis.call('HSET', key, field, value) end
return 1
"""

# ARGV: a cursor, and a JSON object whose keys are states.
# Gives the next cursor, a page of matching calls joined by commas, the terms, and the number of changes.
SCAN = f"""
local cursor, wanted, found, fields, size = ARGV[1], cjson.decode(ARGV[2]), {{}}, 0, 0
repeat
    local page = redis.call('HSCAN', KEYS[1], cursor, 'MATCH', 'call:*', 'COUNT', 50)
    cursor, fields = page[1], fields + 50
    for i = 2, #page[2], 2 do
        size = size + #page[2][i]
        if wanted[string.match(page[2][i], '^%["(%l+)"')] then found[#found + 1] = page[2][i] end
    end
until cursor == '0' or fields >= {FIELDS_PER_PAGE} or size > {_BYTES_PER_PAGE}
return {{cursor, table.concat(found, ','), unpack(redis.call('HMGET', KEYS[1], 'terms', 'changes'))}}
"""
