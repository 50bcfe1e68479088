// RUN: run --O0
// RUN: run
// RUN: run --unchecked
// Loops that look like ones that the optimizer reshapes, and differ in one point.

// The best element is read through a view, so it is not the one that was compared.
func.func private @least_in_view(%a: memref<2000xi32>) {
  %c0 = arith.constant 0 : index
  %total = affine.for %offset = 0 to 1000 iter_args(%sum = %c0) -> index {
    %view = memref.subview %a[%offset] [1000] [1] : memref<2000xi32> to memref<1000xi32, strided<[1], offset: ?>>
    %place = affine.for %i = 0 to 1000 iter_args(%best = %c0) -> index {
      %x = memref.load %a[%i] : memref<2000xi32>
      %y = memref.load %view[%best] : memref<1000xi32, strided<[1], offset: ?>>
      %is_below = arith.cmpi slt, %x, %y : i32
      %next = arith.select %is_below, %i, %best : index
      affine.yield %next : index
    }
    %more = arith.addi %sum, %place : index
    affine.yield %more : index
  }
  vector.print %total : index
  return
}

// Two results of the inner loop continue the sum, and the running sum is stored too.
func.func private @stored_sum(%a: memref<2000xi32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %total = affine.for %i = 0 to 1000 iter_args(%sum = %c0) -> i32 {
    memref.store %sum, %a[%i] : memref<2000xi32>
    %number = arith.index_cast %i : index to i32
    %limit = arith.remui %number, %c3 : i32
    %end:3 = scf.while (%x = %sum, %k = %c0) : (i32, i32) -> (i32, i32, i32) {
      %near = arith.addi %x, %c1 : i32
      %far = arith.addi %near, %k : i32
      %goes_on = arith.cmpi slt, %k, %limit : i32
      scf.condition(%goes_on) %near, %far, %k : i32, i32, i32
    } do {
    ^bb0(%near: i32, %far: i32, %k: i32):
      %later = arith.addi %k, %c1 : i32
      scf.yield %near, %later : i32, i32
    }
    %is_near = arith.cmpi eq, %limit, %c1 : i32
    %next = arith.select %is_near, %end#0, %end#1 : i32
    affine.yield %next : i32
  }
  %stored = affine.load %a[777] : memref<2000xi32>
  vector.print %total : i32
  vector.print %stored : i32
  return
}

// With no candidates, the depth may be more than any panel could hold.
func.func private @best_product(%a: memref<?x?xf32>, %out: memref<1000xf32>, %candidates: index, %depth: index)
    attributes {no_inline} {
  %zero = arith.constant 0.0 : f32
  affine.for %i = 0 to 1000 {
    %best = affine.for %j = 0 to %candidates iter_args(%so_far = %zero) -> f32 {
      %sum = affine.for %k = 0 to %depth iter_args(%old = %zero) -> f32 {
        %x = affine.load %a[%i, %k] : memref<?x?xf32>
        %y = affine.load %a[%j, %k] : memref<?x?xf32>
        %new = math.fma %x, %y, %old : f32
        affine.yield %new : f32
      }
      %better = arith.maximumf %so_far, %sum : f32
      affine.yield %better : f32
    }
    affine.store %best, %out[%i] : memref<1000xf32>
  }
  return
}

func.func @main() {
  %a = memref.alloca() : memref<2000xi32>
  %factor = arith.constant 1103515245 : i32
  affine.for %i = 0 to 2000 {
    %number = arith.index_cast %i : index to i32
    %scrambled = arith.muli %number, %factor : i32
    affine.store %scrambled, %a[%i] : memref<2000xi32>
  }
  call @least_in_view(%a) : (memref<2000xi32>) -> ()
  call @stored_sum(%a) : (memref<2000xi32>) -> ()

  %none = arith.constant 0 : index
  %huge = arith.constant 68719476736 : index
  %empty = memref.alloca(%none, %none) : memref<?x?xf32>
  %out = memref.alloca() : memref<1000xf32>
  call @best_product(%empty, %out, %none, %huge) : (memref<?x?xf32>, memref<1000xf32>, index, index) -> ()
  %last = affine.load %out[999] : memref<1000xf32>
  vector.print %last : f32
  return
}
