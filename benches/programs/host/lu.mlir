// LU decomposition in place, without pivoting (affine, triangular loops, f32).

#after = affine_map<(k) -> (k + 1)>

func.func private @decompose(%a: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %size = memref.dim %a, %c0 : memref<?x?xf32>
  affine.for %k = 0 to %size {
    affine.for %i = #after(%k) to %size {
      %entry = affine.load %a[%i, %k] : memref<?x?xf32>
      %pivot = affine.load %a[%k, %k] : memref<?x?xf32>
      %ratio = arith.divf %entry, %pivot : f32
      affine.store %ratio, %a[%i, %k] : memref<?x?xf32>
      affine.for %j = #after(%k) to %size {
        %factor = affine.load %a[%i, %k] : memref<?x?xf32>
        %above = affine.load %a[%k, %j] : memref<?x?xf32>
        %old = affine.load %a[%i, %j] : memref<?x?xf32>
        %product = arith.mulf %factor, %above : f32
        %new = arith.subf %old, %product : f32
        affine.store %new, %a[%i, %j] : memref<?x?xf32>
      }
    }
  }
  return
}

func.func private @fill(%m: memref<?x?xf32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 28 : i32
  %rows = memref.dim %m, %c0 : memref<?x?xf32>
  %cols = memref.dim %m, %c1 : memref<?x?xf32>
  %last = scf.for %i = %c0 to %rows step %c1 iter_args(%before = %seed) -> (i32) {
    %after = scf.for %j = %c0 to %cols step %c1 iter_args(%state = %before) -> (i32) {
      %scaled = arith.muli %state, %multiplier : i32
      %next = arith.addi %scaled, %increment : i32
      %high = arith.shrui %next, %shift : i32
      %value = arith.sitofp %high : i32 to f32
      memref.store %value, %m[%i, %j] : memref<?x?xf32>
      scf.yield %next : i32
    }
    scf.yield %after : i32
  }
  return
}

func.func private @print_checksum(%m: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %prime = arith.constant 31 : i32
  %rows = memref.dim %m, %c0 : memref<?x?xf32>
  %cols = memref.dim %m, %c1 : memref<?x?xf32>
  %total = scf.for %i = %c0 to %rows step %c1 iter_args(%before = %zero) -> (i32) {
    %after = scf.for %j = %c0 to %cols step %c1 iter_args(%hash = %before) -> (i32) {
      %value = memref.load %m[%i, %j] : memref<?x?xf32>
      %word = arith.bitcast %value : f32 to i32
      %mixed = arith.muli %hash, %prime : i32
      %next = arith.addi %mixed, %word : i32
      scf.yield %next : i32
    }
    scf.yield %after : i32
  }
  vector.print %total : i32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = arith.constant 17 : i32
  %size = arith.constant 1500 : index
  %heavy = arith.constant 30000.0 : f32
  %a = memref.alloc(%size, %size) : memref<?x?xf32>
  call @fill(%a, %first) : (memref<?x?xf32>, i32) -> ()
  scf.for %i = %c0 to %size step %c1 {
    memref.store %heavy, %a[%i, %i] : memref<?x?xf32>
  }
  call @decompose(%a) : (memref<?x?xf32>) -> ()
  call @print_checksum(%a) : (memref<?x?xf32>) -> ()
  return
}
