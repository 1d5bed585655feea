-- For wrk: sends the requests that holdfast.js has signed. Its arguments are a seed and a file, in
-- which a zero byte ends each request. They are drawn at random.
-- If a body's template follows, the file has only the head for it. Each <name> in the two is then
-- drawn anew for every request, from as many values as the further arguments, name=count, say.
local requests = {}
local template
local choices = {}

function init(args)
  math.randomseed(tonumber(args[1]))
  local file = assert(io.open(args[2], "rb"))
  for text in file:read("*a"):gmatch("(%Z+)%z") do
    table.insert(requests, text)
  end
  file:close()
  template = args[3]
  for i = 4, #args do
    local name, count = args[i]:match("(%w+)=(%d+)")
    choices[name] = tonumber(count)
  end
end

local function new_request()
  local values = {}
  for name, count in pairs(choices) do
    values[name] = math.random(count) - 1
  end
  local body = template:gsub("<(%w+)>", values)
  values.length = #body
  return requests[1]:gsub("<(%w+)>", values) .. body
end

function request()
  return template and new_request() or requests[math.random(#requests)]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    'figures {"perSecond":%f,"errors":%d,"p50Ms":%f,"p99Ms":%f}',
    summary.requests / summary.duration * 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
