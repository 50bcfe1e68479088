// RUN: run --device interpreter
// RUN: run
// Lanes that branch apart meet again at the next subgroup op. The second subgroup is not full.

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %blocks = arith.constant 1 : index
  %threads = arith.constant 36 : index
  %data = memref.alloc(%threads) : memref<?xindex>
  gpu.memset %data, %c0 : memref<?xindex>, index
  gpu.launch blocks(%block, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
             threads(%thread, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {
    %id = arith.index_cast %thread : index to i32
    %one = arith.constant 1 : i32
    %width = arith.constant 32 : i32
    %is_odd = arith.trunci %id : i32 to i1
    %part = scf.if %is_odd -> i32 {
      %odd_sum = gpu.subgroup_reduce add %id : (i32) -> i32
      scf.yield %odd_sum : i32
    } else {
      scf.yield %one : i32
    }
    %other, %valid = gpu.shuffle xor %part, %one, %width : i32
    %total = gpu.all_reduce %other {
    ^combine(%a: i32, %b: i32):
      %larger = arith.maxsi %a, %b : i32
      gpu.yield %larger : i32
    } : (i32) -> i32
    %sum = arith.addi %total, %other : i32
    %result = arith.index_cast %sum : i32 to index
    memref.store %result, %data[%thread] : memref<?xindex>
    gpu.terminator
  }
  %c30 = arith.constant 30 : index
  %last = vector.load %data[%c30] : memref<?xindex>, vector<6xindex>
  vector.print %last : vector<6xindex>
  return
}
