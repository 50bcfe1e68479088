// RUN: run --O0
// RUN: run --O2

// The first inner loop is versioned, and comes to carry %sums[%r]. The tests before the second must still find its count.
func.func @sweep(%data: memref<?xi32>, %sums: memref<?xi32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  scf.for %r = %c0 to %c4 step %c1 {
    %count = scf.for %i = %c0 to %n step %c1 iter_args(%odd = %c0) -> index {
      %x = memref.load %data[%i] : memref<?xi32>
      %sum = memref.load %sums[%r] : memref<?xi32>
      %more = arith.addi %sum, %x : i32
      memref.store %more, %sums[%r] : memref<?xi32>
      %low = arith.trunci %x : i32 to i1
      %one = arith.index_castui %low : i1 to index
      %next = arith.addi %odd, %one : index
      scf.yield %next : index
    }
    %distance = arith.addi %count, %c1 : index
    scf.for %i = %c0 to %n step %c1 {
      %j = arith.addi %i, %distance : index
      %x = memref.load %data[%i] : memref<?xi32>
      %word = arith.index_cast %i : index to i32
      %y = arith.addi %x, %word : i32
      memref.store %y, %data[%j] : memref<?xi32>
    }
  }
  return
}

func.func @main() -> i32 {
  %c3 = arith.constant 3 : index
  %n = arith.constant 1000 : index
  %data = memref.get_global @data : memref<2001xi32>
  %sums = memref.get_global @sums : memref<4xi32>
  %any_data = memref.cast %data : memref<2001xi32> to memref<?xi32>
  %any_sums = memref.cast %sums : memref<4xi32> to memref<?xi32>
  %sweep = func.constant @sweep : (memref<?xi32>, memref<?xi32>, index) -> ()
  func.call_indirect %sweep(%any_data, %any_sums, %n) : (memref<?xi32>, memref<?xi32>, index) -> ()
  %last = memref.load %sums[%c3] : memref<4xi32>
  return %last : i32
}

memref.global @data : memref<2001xi32> = dense<1>
memref.global @sums : memref<4xi32> = dense<0>
