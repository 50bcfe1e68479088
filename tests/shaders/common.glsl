// The interface that the shaders of this folder share. Each runs as 4 workgroups.

// 1,024 pseudo-random words.
layout(std430, binding = 0) readonly buffer Source { uint source[]; };
// 1,024 results that must match exactly. They start as zero.
layout(std430, binding = 1) buffer Words { uint words[]; };
// 1,024 results that must match to a few digits. They start as zero.
layout(std430, binding = 2) buffer Reals { float reals[]; };
// 250: the invocations from here on have no work.
layout(push_constant) uniform Push { uint count; };

// A number in [0, 1) with 12 significant bits.
float unit(uint index) { return float(source[index & 1023u] >> 20) / 4096.0; }
// A number in [-1, 1).
float noise(uint index) { return unit(index) * 2.0 - 1.0; }
vec3 noise3(uint index) { return vec3(noise(3u * index), noise(3u * index + 1u), noise(3u * index + 2u)); }
