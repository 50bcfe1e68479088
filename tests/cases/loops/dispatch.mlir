// RUN: run --O0
// RUN: run
// RUN: run --cpu baseline
// The keys run from -3 to 9, so some lie below the jump table, some in its gaps and some above it.
func.func @dispatch(%keys: memref<?xi32>, %counts: memref<?xi32>) -> i32 attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %one = arith.constant 1 : i32
  %size = memref.dim %keys, %c0 : memref<?xi32>
  %last = scf.for %i = %c0 to %size step %c1 iter_args(%state = %one) -> i32 {
    %key = memref.load %keys[%i] : memref<?xi32>
    %case = arith.index_cast %key : i32 to index
    %next = scf.index_switch %case -> i32
    case 0 {
      %count = memref.load %counts[%c1] : memref<?xi32>
      %more = arith.addi %count, %one : i32
      memref.store %more, %counts[%c1] : memref<?xi32>
      scf.yield %state : i32
    }
    case 1 {
      %other = memref.load %counts[%c1] : memref<?xi32>
      %mixed = arith.xori %state, %other : i32
      scf.yield %mixed : i32
    }
    case 2 {
      memref.store %state, %counts[%c0] : memref<?xi32>
      scf.yield %key : i32
    }
    case 4 {
      %other = memref.load %counts[%c0] : memref<?xi32>
      %sum = arith.addi %state, %other : i32
      scf.yield %sum : i32
    }
    case 7 {
      %third = arith.divui %state, %key : i32
      scf.yield %third : i32
    }
    default {
      %product = arith.muli %state, %key : i32
      %odd = arith.ori %product, %one : i32
      scf.yield %odd : i32
    }
    scf.yield %next : i32
  }
  return %last : i32
}

func.func @main() {
  %size = arith.constant 5000 : index
  %two = arith.constant 2 : index
  %zero = arith.constant 0 : i32
  %keys = memref.alloc(%size) : memref<?xi32>
  %counts = memref.alloc(%two) : memref<?xi32>
  linalg.fill ins(%zero : i32) outs(%counts : memref<?xi32>)
  affine.for %i = 0 to %size {
    %place = affine.apply affine_map<(i) -> (i * 5 mod 13 - 3)>(%i)
    %key = arith.index_cast %place : index to i32
    affine.store %key, %keys[%i] : memref<?xi32>
  }
  %last = call @dispatch(%keys, %counts) : (memref<?xi32>, memref<?xi32>) -> i32
  %count = affine.load %counts[1] : memref<?xi32>
  vector.print %last : i32
  vector.print %count : i32
  return
}
