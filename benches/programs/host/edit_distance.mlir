// Edit distance of two strings, in one row that each cell reads and writes (i32).

func.func private @edit_distance(%a: memref<?xi32>, %b: memref<?xi32>, %row: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %height = memref.dim %a, %c0 : memref<?xi32>
  %width = memref.dim %b, %c0 : memref<?xi32>
  affine.for %j = 0 to affine_map<()[n] -> (n + 1)>()[%width] {
    %cost = arith.index_cast %j : index to i32
    affine.store %cost, %row[%j] : memref<?xi32>
  }
  affine.for %i = 0 to %height {
    %corner = affine.load %row[0] : memref<?xi32>
    %first = arith.addi %corner, %one : i32
    affine.store %first, %row[0] : memref<?xi32>
    %last = affine.for %j = 0 to %width iter_args(%diagonal = %corner) -> (i32) {
      %x = affine.load %a[%i] : memref<?xi32>
      %y = affine.load %b[%j] : memref<?xi32>
      %differ = arith.cmpi ne, %x, %y : i32
      %penalty = arith.extui %differ : i1 to i32
      %replace = arith.addi %diagonal, %penalty : i32
      %above = affine.load %row[%j + 1] : memref<?xi32>
      %left = affine.load %row[%j] : memref<?xi32>
      %nearer = arith.minsi %above, %left : i32
      %shift = arith.addi %nearer, %one : i32
      %cost = arith.minsi %replace, %shift : i32
      affine.store %cost, %row[%j + 1] : memref<?xi32>
      affine.yield %above : i32
    }
  }
  return
}

func.func private @fill(%m: memref<?xi32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 30 : i32
  %rows = memref.dim %m, %c0 : memref<?xi32>
  %last = scf.for %i = %c0 to %rows step %c1 iter_args(%state = %seed) -> (i32) {
    %scaled = arith.muli %state, %multiplier : i32
    %next = arith.addi %scaled, %increment : i32
    %high = arith.shrui %next, %shift : i32
    memref.store %high, %m[%i] : memref<?xi32>
    scf.yield %next : i32
  }
  return
}

func.func private @print_checksum(%m: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %prime = arith.constant 31 : i32
  %rows = memref.dim %m, %c0 : memref<?xi32>
  %total = scf.for %i = %c0 to %rows step %c1 iter_args(%hash = %zero) -> (i32) {
    %value = memref.load %m[%i] : memref<?xi32>
    %mixed = arith.muli %hash, %prime : i32
    %next = arith.addi %mixed, %value : i32
    scf.yield %next : i32
  }
  vector.print %total : i32
  return
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %first = arith.constant 17 : i32
  %second = arith.constant 29 : i32
  %height = arith.constant 9000 : index
  %width = arith.constant 10000 : index
  %cells = arith.addi %width, %c1 : index
  %a = memref.alloc(%height) : memref<?xi32>
  %b = memref.alloc(%width) : memref<?xi32>
  %row = memref.alloc(%cells) : memref<?xi32>
  call @fill(%a, %first) : (memref<?xi32>, i32) -> ()
  call @fill(%b, %second) : (memref<?xi32>, i32) -> ()
  call @edit_distance(%a, %b, %row) : (memref<?xi32>, memref<?xi32>, memref<?xi32>) -> ()
  call @print_checksum(%row) : (memref<?xi32>) -> ()
  return
}
