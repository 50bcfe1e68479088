// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// A float that becomes an i64 wraps when that is truncated.
memref.global "private" @singles : memref<7xf32> = dense<[0.0, -0.75, 1.5, -8388609.0, 5.0e9, -3.0e18, -9.223372e18]>
memref.global "private" @doubles : memref<7xf64> =
  dense<[1.0e-300, 0.99, 4294967297.5, 4503599627370497.0, 9.0e15, 1.0e19, 1.8446744073709549e19]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %singles = memref.get_global @singles : memref<7xf32>
  %doubles = memref.get_global @doubles : memref<7xf64>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    scf.for %i = %c0 to %c7 step %c1 {
      %single = memref.load %singles[%i] : memref<7xf32>
      %double = memref.load %doubles[%i] : memref<7xf64>
      %whole = arith.fptosi %single : f32 to i64
      %negated = arith.negf %single : f32
      %half = arith.constant 0.5 : f32
      %other = arith.mulf %negated, %half : f32
      %only_truncated = arith.fptosi %other : f32 to i64
      %low = arith.trunci %only_truncated : i64 to i32
      %unsigned = arith.fptoui %double : f64 to i64
      %unsigned_low = arith.trunci %unsigned : i64 to i32
      gpu.printf "%lld %d %llu %u\n", %whole, %low, %unsigned, %unsigned_low : i64, i32, i64, i32
    }
    gpu.terminator
  }
  return
}
