// A loop with a `continuing` block, and a guard on the array's length.
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;

fn steps(start: u32) -> u32 {
  var n = start;
  var taken = 0u;
  loop {
    if n <= 1u { break; }
    if n >= 0x55555555u { return 0xffffffffu; }
    n = select(3u * n + 1u, n / 2u, n % 2u == 0u);
    continuing {
      taken++;
      break if taken == 200u;
    }
  }
  return taken;
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if id.x < arrayLength(&source) { words[id.x] = steps(source[id.x] >> 18u); }
}
