// Rows of a matrix in one flat buffer, brought to mean 0 and variance 1 (f32, computed indices).

func.func private @standardize(%from: memref<?xf32>, %to: memref<?xf32>, %rows: index, %cols: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %epsilon = arith.constant 1.0e-3 : f32
  %count_word = arith.index_cast %cols : index to i32
  %count = arith.sitofp %count_word : i32 to f32
  scf.for %row = %c0 to %rows step %c1 {
    %start = arith.muli %row, %cols : index
    %sum = scf.for %col = %c0 to %cols step %c1 iter_args(%so_far = %zero) -> (f32) {
      %at = arith.addi %start, %col : index
      %value = memref.load %from[%at] : memref<?xf32>
      %next = arith.addf %so_far, %value : f32
      scf.yield %next : f32
    }
    %mean = arith.divf %sum, %count : f32
    %squares = scf.for %col = %c0 to %cols step %c1 iter_args(%so_far = %zero) -> (f32) {
      %at = arith.addi %start, %col : index
      %value = memref.load %from[%at] : memref<?xf32>
      %gap = arith.subf %value, %mean : f32
      %square = arith.mulf %gap, %gap : f32
      %next = arith.addf %so_far, %square : f32
      scf.yield %next : f32
    }
    %variance = arith.divf %squares, %count : f32
    %padded = arith.addf %variance, %epsilon : f32
    %deviation = math.sqrt %padded : f32
    scf.for %col = %c0 to %cols step %c1 {
      %at = arith.addi %start, %col : index
      %value = memref.load %from[%at] : memref<?xf32>
      %gap = arith.subf %value, %mean : f32
      %score = arith.divf %gap, %deviation : f32
      memref.store %score, %to[%at] : memref<?xf32>
    }
  }
  return
}

func.func private @fill(%m: memref<?xf32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 20 : i32
  %rows = memref.dim %m, %c0 : memref<?xf32>
  %last = scf.for %i = %c0 to %rows step %c1 iter_args(%state = %seed) -> (i32) {
    %scaled = arith.muli %state, %multiplier : i32
    %next = arith.addi %scaled, %increment : i32
    %high = arith.shrui %next, %shift : i32
    %value = arith.sitofp %high : i32 to f32
    memref.store %value, %m[%i] : memref<?xf32>
    scf.yield %next : i32
  }
  return
}

func.func private @print_checksum(%m: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %prime = arith.constant 31 : i32
  %rows = memref.dim %m, %c0 : memref<?xf32>
  %total = scf.for %i = %c0 to %rows step %c1 iter_args(%hash = %zero) -> (i32) {
    %value = memref.load %m[%i] : memref<?xf32>
    %word = arith.bitcast %value : f32 to i32
    %mixed = arith.muli %hash, %prime : i32
    %next = arith.addi %mixed, %word : i32
    scf.yield %next : i32
  }
  vector.print %total : i32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %first = arith.constant 17 : i32
  %rows = arith.constant 510 : index
  %cols = arith.constant 770 : index
  %size = arith.muli %rows, %cols : index
  %rounds = arith.constant 200 : index
  %x = memref.alloc(%size) : memref<?xf32>
  %y = memref.alloc(%size) : memref<?xf32>
  call @fill(%x, %first) : (memref<?xf32>, i32) -> ()
  scf.for %round = %c0 to %rounds step %c1 {
    func.call @standardize(%x, %y, %rows, %cols) : (memref<?xf32>, memref<?xf32>, index, index) -> ()
    func.call @standardize(%y, %x, %cols, %rows) : (memref<?xf32>, memref<?xf32>, index, index) -> ()
  }
  call @print_checksum(%x) : (memref<?xf32>) -> ()
  return
}
