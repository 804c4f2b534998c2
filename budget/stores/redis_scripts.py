"""The Redis store's Lua. Amounts cross it only as strings, because Lua's numbers are doubles."""

# ARGV: the format, terms, and a zero call count and exposure, as fields and values.
CREATE = """
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HSET', KEYS[1], unpack(ARGV)) end
"""

# ARGV[1]: a JSON list of fields. Gives the head, the time, the rate window's start and those fields.
LOAD = """
local reply = redis.call('HMGET', KEYS[1], 'format', 'terms', 'call_count', 'exposure', 'calls_per_minute')
local time = redis.call('TIME')
local limit, count = tonumber(reply[5]), tonumber(reply[3])
reply[5] = limit and count and redis.call('HGET', KEYS[1], string.format('turn:%d', count - limit)) or false
reply[6], reply[7] = time[1], time[2]
for i, field in ipairs(cjson.decode(ARGV[1])) do reply[7 + i] = redis.call('HGET', KEYS[1], field) end
return cjson.encode(reply)
"""

# ARGV[1]: a JSON object. Gives 0, having written nothing, if the step's view no longer holds.
# Another call's change to the totals does not undo a step, or a distant client would never get its turn.
SAVE = """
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
for field, value in pairs(step.write) do redis.call('HSET', key, field, value) end
return 1
"""

# ARGV: a cursor, '1' to run to the end in one atomic reading, and a JSON object whose keys are states.
# Gives the next cursor, the matching calls joined by commas, and the head.
SCAN = """
local cursor, wanted, found = ARGV[1], cjson.decode(ARGV[3]), {}
repeat
    local page = redis.call('HSCAN', KEYS[1], cursor, 'MATCH', 'call:*', 'COUNT', 5000)
    cursor = page[1]
    for i = 2, #page[2], 2 do
        if wanted[string.match(page[2][i], '^%["(%l+)"')] then found[#found + 1] = page[2][i] end
    end
until cursor == '0' or ARGV[2] ~= '1'
local head = redis.call('HMGET', KEYS[1], 'format', 'terms', 'call_count', 'exposure')
return {cursor, table.concat(found, ','), head}
"""
