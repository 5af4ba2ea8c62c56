-- Sends the request bodies of a file in turn, and checks every reply.
-- Arguments: the file, a name for this run, text that each reply must hold, and the X-Cache it must have, if any.
local ffi = require("ffi")
ffi.cdef([[
  struct timeval { long seconds; long microseconds; };
  int gettimeofday(struct timeval *time, void *zone);
]])

local clock, bodies, sent, threads = ffi.new("struct timeval"), {}, 0, {}
local run, expected, cache, head
wrong, example = 0, ""

local function now()
  ffi.C.gettimeofday(clock, nil)
  local second = os.date("!%Y-%m-%dT%H:%M:%S", tonumber(clock.seconds))
  return string.format("%s.%06dZ", second, tonumber(clock.microseconds) % 2 ^ 32)
end

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  for line in io.lines(arguments[1]) do
    table.insert(bodies, line)
  end
  run, expected, cache = arguments[2], arguments[3], arguments[4]
  head = wrk.format("POST"):sub(1, -3) .. "Content-Length: "
end

function request()
  sent = sent + 1
  local body = bodies[sent % #bodies + 1]:gsub("@UNIQUE@", run .. string.format("%07d", sent))
  if body:find("@NOW@", 1, true) then
    body = body:gsub("@NOW@", now())
  end
  return head .. #body .. "\r\n\r\n" .. body
end

function response(status, headers, body)
  local failed = body:find('[{"message"', 1, true)
  local cached = cache == "" or headers["x-cache"] == cache
  if status ~= 200 or failed or not body:find(expected, 1, true) or not cached then
    wrong = wrong + 1
    example = string.format("status %d, x-cache %s: %s", status, headers["x-cache"], body:sub(1, 300))
  end
end

function done(summary, latency)
  local lost, thread = summary.errors, threads[1]
  io.write(string.format(
    "RESULT %d %d %d %d %s\n",
    summary.requests,
    summary.duration,
    latency:percentile(99),
    thread:get("wrong") + lost.connect + lost.read + lost.write + lost.timeout,
    thread:get("example")
  ))
end
