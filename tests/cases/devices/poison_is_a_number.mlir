// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// In a checked kernel each of these is some one number, or it could pass its check as an index.
memref.global "private" @integers : memref<2xi32> = dense<[35, 299]>
memref.global "private" @floats : memref<4xf32> = dense<[0x7FC00000, 1.0e20, -2147483648.0, -0.5]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %integers = memref.get_global @integers : memref<2xi32>
  %floats = memref.get_global @floats : memref<4xf32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %amount = memref.load %integers[%c0] : memref<2xi32>
    %last = memref.load %integers[%c1] : memref<2xi32>
    %far = arith.index_cast %last : i32 to index
    %near = arith.index_cast %amount : i32 to index

    %short = memref.alloca() : memref<36xi32>
    %long = memref.alloca() : memref<300xi32>
    %poison = ub.poison : i32
    memref.store %amount, %short[%tx] : memref<36xi32>
    memref.store %amount, %long[%near] : memref<300xi32>
    %stored = memref.load %short[%tx] : memref<36xi32>
    %unset = memref.load %short[%near] : memref<36xi32>
    %also_unset = memref.load %long[%far] : memref<300xi32>
    gpu.printf "stored %d, unset %d %d, poison %d\n", %stored, %unset, %also_unset, %poison : i32, i32, i32, i32

    %shifted = arith.shli %last, %amount : i32
    %lanes = vector.from_elements %amount, %amount, %last : vector<3xi32>
    %lane = vector.extract %lanes[%far] : i32 from vector<3xi32>
    gpu.printf "shift %d, lane %d\n", %shifted, %lane : i32, i32

    %c4 = arith.constant 4 : index
    scf.for %at = %c0 to %c4 step %c1 {
      %float = memref.load %floats[%at] : memref<4xf32>
      %signed = arith.fptosi %float : f32 to i32
      %unsigned = arith.fptoui %float : f32 to i32
      gpu.printf "conversions %d %u\n", %signed, %unsigned : i32, i32
    }
    gpu.terminator
  }
  return
}
