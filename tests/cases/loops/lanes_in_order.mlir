// RUN: run --O0
// RUN: run
// RUN: run --cpu baseline
// Lanes may run these loops only while their accesses keep their order, as one iteration reads what another stores.

func.func private @sum(%m: memref<4096xi32>) -> i32 attributes {no_inline} {
  %zero = arith.constant 0 : i32
  %factor = arith.constant 31 : i32
  %sum = affine.for %i = 0 to 4096 iter_args(%so_far = %zero) -> i32 {
    %x = affine.load %m[%i] : memref<4096xi32>
    %scaled = arith.muli %so_far, %factor : i32
    %next = arith.addi %scaled, %x : i32
    affine.yield %next : i32
  }
  return %sum : i32
}

func.func @main() {
  %a = memref.alloc() : memref<4096xi32>
  %b = memref.alloc() : memref<4096xi32>
  affine.for %i = 0 to 4096 {
    %x = arith.index_cast %i : index to i32
    affine.store %x, %a[%i] : memref<4096xi32>
    affine.store %x, %b[%i] : memref<4096xi32>
  }

  // The first store must not sink to the second.
  affine.for %i = 2 to 1000 {
    %x = arith.index_cast %i : index to i32
    %square = arith.muli %x, %x : i32
    affine.store %square, %a[%i] : memref<4096xi32>
    %behind = affine.load %a[%i - 2] : memref<4096xi32>
    affine.store %behind, %b[%i * 4] : memref<4096xi32>
  }
  %first = call @sum(%b) : (memref<4096xi32>) -> i32
  vector.print %first : i32

  // The stores to one record must not be grouped across the load.
  affine.for %i = 1 to 2000 {
    %x = arith.index_cast %i : index to i32
    affine.store %x, %a[%i * 2] : memref<4096xi32>
    %behind = affine.load %a[%i * 2 - 2] : memref<4096xi32>
    affine.store %behind, %a[%i * 2 + 1] : memref<4096xi32>
  }
  %second = call @sum(%a) : (memref<4096xi32>) -> i32
  vector.print %second : i32

  // Nor the loads across the store.
  affine.for %i = 1 to 2000 {
    %odd = affine.load %b[%i * 2 + 1] : memref<4096xi32>
    affine.store %odd, %b[%i * 2] : memref<4096xi32>
    %behind = affine.load %b[%i * 2 - 2] : memref<4096xi32>
    affine.store %behind, %a[%i] : memref<4096xi32>
  }
  %third = call @sum(%a) : (memref<4096xi32>) -> i32
  vector.print %third : i32
  return
}
