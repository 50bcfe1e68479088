// RUN: run --device cpu
// RUN: run --device spirv-cpu
// RUN: run --device vulkan
// RUN: run --device vulkan --unchecked
// REQUIRES: vulkan

// Arguments that fit 32 bits, from which a kernel computes indices that do not.
memref.global "private" @inputs : memref<3xi32> = dense<[100000, -7, 40]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %inputs = memref.get_global @inputs : memref<3xi32>
  %n32 = memref.load %inputs[%c0] : memref<3xi32>
  %n = arith.index_cast %n32 : i32 to index
  %stored = memref.alloc() : memref<1xindex>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %minus32 = memref.load %inputs[%c1] : memref<3xi32>
    %places32 = memref.load %inputs[%c2] : memref<3xi32>
    %minus = arith.index_cast %minus32 : i32 to index
    %unsigned = arith.index_castui %minus32 : i32 to index
    %places = arith.index_cast %places32 : i32 to index

    %square = arith.muli %n, %n : index
    %is_larger = arith.cmpi sgt, %square, %unsigned : index
    %power = arith.shli %c1, %places : index
    %half = arith.divui %minus, %c2 : index
    %rest = arith.remsi %square, %minus : index
    %floor = arith.floordivsi %n, %minus : index
    %bits = index.sizeof
    gpu.printf "%lld %d %lld %lld %lld %lld %lld %lld\n", %square, %is_larger, %unsigned, %power, %half, %rest, %floor, %bits
      : index, i1, index, index, index, index, index, index

    // Through a counter, a carried value, a branch and a loop's test.
    %sum = scf.for %i = %c0 to %power step %square iter_args(%so_far = %c0) -> index {
      %next = arith.addi %so_far, %i : index
      scf.yield %next : index
    }
    %chosen = scf.if %is_larger -> index {
      scf.yield %sum : index
    } else {
      scf.yield %c1 : index
    }
    %first_above = scf.while (%x = %c1) : (index) -> index {
      %goes_on = arith.cmpi ule, %x, %square : index
      scf.condition(%goes_on) %x : index
    } do {
    ^bb0(%x: index):
      %twice = arith.addi %x, %x : index
      scf.yield %twice : index
    }
    gpu.printf "%lld %lld\n", %chosen, %first_above : index, index

    // Through lanes and memory.
    %pair = vector.from_elements %n, %minus : vector<2xindex>
    %squares = arith.muli %pair, %pair : vector<2xindex>
    %lane = vector.extract %squares[%tx] : index from vector<2xindex>
    %own = memref.alloca() : memref<2xindex>
    memref.store %lane, %own[%tx] : memref<2xindex>
    %loaded = memref.load %own[%bx] : memref<2xindex>
    memref.store %loaded, %stored[%c0] : memref<1xindex>
    gpu.terminator
  }
  %result = memref.load %stored[%c0] : memref<1xindex>
  vector.print %result : index
  return
}
