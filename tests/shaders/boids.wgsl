// Flocking: structs, pointers to locals, and matrices.
@group(0) @binding(0) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> reals: array<f32>;

struct Boid { position: vec2f, velocity: vec2f }

fn boid(i: u32) -> Boid {
  let v = unpack4x8snorm(source[i]);
  return Boid(v.xy, v.zw);
}

fn steer(own: ptr<function, Boid>, other: Boid) {
  let apart = other.position - (*own).position;
  (*own).velocity += apart * (0.01 / (dot(apart, apart) + 0.5));
}

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  var own = boid(id.x);
  for (var i = 0u; i < 64u; i++) {
    if i == id.x { continue; }
    steer(&own, boid(i));
  }
  let turned = mat2x2f(0.6, 0.8, -0.8, 0.6) * clamp(own.velocity, vec2(-0.75), vec2(0.75));
  reals[2u * id.x] = turned.x;
  reals[2u * id.x + 1u] = length(turned);
}
