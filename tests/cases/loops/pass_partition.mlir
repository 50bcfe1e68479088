// RUN: opt --partition-loops --unroll-short-loops --simplify
// The middle of the loop has no clamp, and its short loop is unrolled.
func.func @blur(%a: memref<1000xf32>, %b: memref<1000xf32>, %zero: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.constant 1000 : index
  scf.for %i = %c0 to %n step %c1 {
    %total = scf.for %k = %c0 to %c2 step %c1 iter_args(%sum = %zero) -> f32 {
      %left = arith.subi %i, %k : index
      %clamped = arith.maxsi %left, %c0 : index
      %x = memref.load %a[%clamped] : memref<1000xf32>
      %next = arith.addf %sum, %x : f32
      scf.yield %next : f32
    }
    memref.store %total, %b[%i] : memref<1000xf32>
  } {rt.parallel = {lanes, threads}}
  return
}
