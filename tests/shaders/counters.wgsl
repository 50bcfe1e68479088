// Atomics, with their loads and stores, and a switch.
struct Counters { total: atomic<u32>, least: atomic<i32>, bins: array<atomic<u32>> }
@group(0) @binding(0) var<storage, read> source: array<vec4<i32>>;
@group(0) @binding(1) var<storage, read_write> counters: Counters;
var<workgroup> odd: atomic<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) lane: vec3u) {
  let values = source[id.x];
  switch values[id.x % 4u] & 7 {
    case 0, 2: { atomicMin(&counters.least, values.y); }
    case 1, 3, 5, 7: { atomicAdd(&odd, 1u); }
    default: { atomicSub(&counters.bins[countLeadingZeros(u32(values.z))], 1u); }
  }
  workgroupBarrier();
  if lane.x == 0u { atomicAdd(&counters.total, atomicLoad(&odd)); }
  atomicStore(&counters.bins[64u + id.x], u32(values.w / (values.x % 3)));
}
