// RUN: run
// RUN: run --O0
// RUN: run --threads 1
// RUN: run --device interpreter
// Subgroup and workgroup collectives on narrow, wide, boolean and vector values.
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %c0_i32 = arith.constant 0 : i32
  %c1_i32 = arith.constant 1 : i32
  %c5_i32 = arith.constant 5 : i32
  %out = memref.alloc() : memref<32xi32>
  scf.for %i = %c0 to %c32 step %c1 {
    memref.store %c0_i32, %out[%i] : memref<32xi32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %own = arith.index_cast %tx : index to i32
    %half = arith.sitofp %own : i32 to f16
    %largest = gpu.subgroup_reduce maxnumf %half : (f16) -> f16
    %is_five = arith.cmpi eq, %own, %c5_i32 : i32
    %any_five = gpu.subgroup_reduce or %is_five : (i1) -> i1
    %long = arith.extsi %own : i32 to i64
    %quad = gpu.subgroup_reduce add %long cluster(size = 4, stride = 2) : (i64) -> i64
    %pair = vector.from_elements %own, %c1_i32 : vector<2xi32>
    %rotated, %valid = gpu.rotate %pair, 3, 32 : vector<2xi32>
    %sums = gpu.subgroup_reduce add %rotated : (vector<2xi32>) -> vector<2xi32>
    %bits = gpu.all_reduce %own uniform {
    ^bb0(%left: i32, %right: i32):
      %either = arith.ori %left, %right : i32
      gpu.yield %either : i32
    } : (i32) -> i32
    %a = arith.fptosi %largest : f16 to i32
    %b = arith.extui %any_five : i1 to i32
    %c = arith.trunci %quad : i64 to i32
    %d = vector.extract %rotated[0] : i32 from vector<2xi32>
    %e = vector.extract %sums[1] : i32 from vector<2xi32>
    %parts = vector.from_elements %a, %b, %c, %d, %e, %bits : vector<6xi32>
    %result = vector.reduction <add>, %parts : vector<6xi32> into i32
    memref.store %result, %out[%tx] : memref<32xi32>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<32xi32>, vector<32xi32>
  vector.print %all : vector<32xi32>
  return
}
