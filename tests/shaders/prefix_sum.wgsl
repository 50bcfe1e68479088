// A scan in workgroup memory, which WGSL starts at zero.
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
var<workgroup> sums: array<u32, 128>;

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3<u32>) {
  let slot = 64u + lane;
  sums[slot] = source[group.x * 64u + lane] >> 8u;
  for (var offset = 1u; offset < 64u; offset <<= 1u) {
    workgroupBarrier();
    let earlier = sums[slot - offset];
    workgroupBarrier();
    sums[slot] += earlier;
  }
  words[group.x * 64u + lane] = sums[slot];
}
