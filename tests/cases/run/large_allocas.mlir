// RUN: run --memory-limit 30000000
// Allocas that the stack cannot hold start as zeros too, and are given back when their function returns.

func.func private @last(%n: index) -> i32 {
  %c1 = arith.constant 1 : index
  %seven = arith.constant 7 : i32
  %fixed = memref.alloca() {alignment = 4096} : memref<4000000xi32>
  %sized = memref.alloca(%n) : memref<?xi32>
  %i = arith.subi %n, %c1 : index
  memref.store %seven, %sized[%i] : memref<?xi32>
  %a = memref.load %fixed[%i] : memref<4000000xi32>
  %b = memref.load %sized[%i] : memref<?xi32>
  %sum = arith.addi %a, %b : i32
  return %sum : i32
}

func.func @main() -> i32 {
  %zero = arith.constant 0 : i32
  %total = affine.for %n = 1000000 to 1000100 iter_args(%sum = %zero) -> i32 {
    %last = func.call @last(%n) : (index) -> i32
    %next = arith.addi %sum, %last : i32
    affine.yield %next : i32
  }
  return %total : i32
}
