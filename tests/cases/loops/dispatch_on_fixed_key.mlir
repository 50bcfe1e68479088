// RUN: run --O0
// RUN: run
// The key does not change in the loop, and lies far outside the jump table, which must then not be read.
func.func @repeat(%key: index, %times: index, %cell: memref<i32>) attributes {no_inline} {
  affine.for %i = 0 to %times {
    %old = memref.load %cell[] : memref<i32>
    %x = arith.index_cast %i : index to i32
    scf.index_switch %key
    case 0 {
      %new = arith.subi %old, %x : i32
      memref.store %new, %cell[] : memref<i32>
      scf.yield
    }
    case 1 {
      %new = arith.muli %old, %x : i32
      memref.store %new, %cell[] : memref<i32>
      scf.yield
    }
    case 2 {
      %new = arith.andi %old, %x : i32
      memref.store %new, %cell[] : memref<i32>
      scf.yield
    }
    case 3 {
      %new = arith.ori %old, %x : i32
      memref.store %new, %cell[] : memref<i32>
      scf.yield
    }
    case 4 {
      %new = arith.xori %old, %x : i32
      memref.store %new, %cell[] : memref<i32>
      scf.yield
    }
    default {
      %new = arith.addi %old, %x : i32
      memref.store %new, %cell[] : memref<i32>
      scf.yield
    }
  }
  return
}

func.func @main() {
  %negative = arith.constant -1 : index
  %large = arith.constant 100000000 : index
  %times = arith.constant 1000 : index
  %zero = arith.constant 0 : i32
  %cell = memref.alloca() : memref<i32>
  memref.store %zero, %cell[] : memref<i32>
  call @repeat(%negative, %times, %cell) : (index, index, memref<i32>) -> ()
  call @repeat(%large, %times, %cell) : (index, index, memref<i32>) -> ()
  %total = memref.load %cell[] : memref<i32>
  vector.print %total : i32
  return
}
