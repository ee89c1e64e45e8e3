-- For wrk: asks for every node in a scattered order. The argument is the number of nodes.
local requests, count, position = {}, 0, 0

function init(args)
  count = tonumber(args[1])
  for index = 0, count - 1 do
    requests[index] = wrk.format("GET", string.format("/api/v1/nodes/host%06d.main.example.net/enc", index))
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
