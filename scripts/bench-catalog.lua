-- The catalog's mix of requests, for wrk. bench-catalog.js passes the number of items, and reads
-- the figures and the Location of each accepted write from the output.
local ITEMS = "/api/1.0/catalogitem"
local COMMENT = '{"authorName":"benchmark","text":"It held through a night of wind against tide."}'

local requests = {}
local threads = {}
accepted = {}

local function add(count, method, path, body)
  for _ = 1, count do
    table.insert(requests, wrk.format(method, path, { Host = wrk.headers.Host }, body))
  end
end

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for n = 1, tonumber(args[1]) do
    local item = string.format("%s/00000000-0000-4000-8000-%012d", ITEMS, n)
    add(2, "GET", ITEMS)
    add(20, "GET", item)
    add(10, "POST", item .. "/ratings", string.format('{"rating":%d}', n % 5 + 1))
    add(2, "POST", item .. "/comments", COMMENT)
  end
end

function request()
  return requests[math.random(#requests)]
end

function response(status, headers)
  if status == 202 then
    table.insert(accepted, headers.Location)
  end
end

function done(summary, latency)
  for _, thread in ipairs(threads) do
    for _, location in ipairs(thread:get("accepted")) do
      print("accepted " .. location)
    end
  end
  local errors = summary.errors
  print(string.format(
    'figures {"requests":%d,"microseconds":%d,"errors":%d,"p50":%d,"p99":%d}',
    summary.requests, summary.duration,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50), latency:percentile(99)))
end
