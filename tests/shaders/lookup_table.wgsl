// Constant arrays indexed at run time, and a private array of vectors.
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(1) var<storage, read_write> words: array<u32>;
const PRIMES = array<u32, 6>(2u, 3u, 5u, 7u, 11u, 13u);
var<private> found: array<vec2<u32>, 3>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  var rest = source[id.x] | 1024u;
  for (var k = 0u; k < 6u; k++) {
    while rest % PRIMES[k] == 0u {
      rest /= PRIMES[k];
      found[k / 2u][k % 2u] += 1u;
    }
  }
  let copy = found;
  words[id.x] = rest ^ dot(copy[id.x % 3u], vec2(1u << 24u, 1u << 28u));
}
