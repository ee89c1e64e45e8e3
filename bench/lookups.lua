-- For wrk: asks for every node in a scattered order. The arguments are the number of nodes, and "facts" to send some.
local requests, count, position = {}, 0, 0

local function facts_of(index)
  return string.format('{"facts":{"dmi.product.name":"Model-%d Gen2","networking.ip":"10.%d.%d.%d","os.family":"RedHat",' ..
    '"os.release.full":"9.%d","processors.count":%d,"virtual":"%s"},"trusted":{"extensions.pp_role":"service%d"}}',
    index % 97, index % 10, math.floor(index / 10) % 85, 1 + math.floor(index / 850), index % 10, 2 + index % 7,
    index % 3 == 0 and "physical" or "kvm", index % 40)
end

function init(args)
  count = tonumber(args[1])
  for index = 0, count - 1 do
    local path = string.format("/api/v1/nodes/host%06d.main.example.net/enc", index)
    requests[index] = args[2] == "facts" and wrk.format("POST", path, nil, facts_of(index)) or wrk.format("GET", path)
  end
  io.stderr:write("ready\n")
end

function request()
  position = (position + 7919) % count
  return requests[position]
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"rate": %f, "p99": %f, "failed": %d}\n', summary.requests / summary.duration * 1e6,
    latency:percentile(99) / 1000, errors.status + errors.connect + errors.read + errors.write + errors.timeout))
end
