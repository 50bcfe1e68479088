// Repeated products of a matrix in compressed rows with a vector (f32, indirect accesses).

func.func private @multiply(%starts: memref<?xi32>, %columns: memref<?xi32>, %entries: memref<?xf32>, %x: memref<?xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %damping = arith.constant 0.002 : f32
  %rows = memref.dim %y, %c0 : memref<?xf32>
  scf.for %row = %c0 to %rows step %c1 {
    %next_row = arith.addi %row, %c1 : index
    %start_word = memref.load %starts[%row] : memref<?xi32>
    %end_word = memref.load %starts[%next_row] : memref<?xi32>
    %start = arith.index_cast %start_word : i32 to index
    %end = arith.index_cast %end_word : i32 to index
    memref.store %zero, %y[%row] : memref<?xf32>
    scf.for %at = %start to %end step %c1 {
      %column_word = memref.load %columns[%at] : memref<?xi32>
      %column = arith.index_cast %column_word : i32 to index
      %entry = memref.load %entries[%at] : memref<?xf32>
      %factor = memref.load %x[%column] : memref<?xf32>
      %product = arith.mulf %entry, %factor : f32
      %term = arith.mulf %product, %damping : f32
      %so_far = memref.load %y[%row] : memref<?xf32>
      %sum = arith.addf %so_far, %term : f32
      memref.store %sum, %y[%row] : memref<?xf32>
    }
  }
  return
}

// Turns the lengths of the rows into their starts.
func.func private @accumulate(%starts: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %count = memref.dim %starts, %c0 : memref<?xi32>
  %total = scf.for %row = %c0 to %count step %c1 iter_args(%start = %zero) -> (i32) {
    %length = memref.load %starts[%row] : memref<?xi32>
    memref.store %start, %starts[%row] : memref<?xi32>
    %end = arith.addi %start, %length : i32
    scf.yield %end : i32
  }
  return
}

func.func private @fill_lengths(%m: memref<?xi32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 26 : i32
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

func.func private @fill_columns(%m: memref<?xi32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 18 : i32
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

func.func private @fill(%m: memref<?xf32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 27 : i32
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
  %second = arith.constant 29 : i32
  %rows = arith.constant 16384 : index
  %bounds = arith.addi %rows, %c1 : index
  %room = arith.constant 1048576 : index
  %rounds = arith.constant 300 : index
  %starts = memref.alloc(%bounds) : memref<?xi32>
  %columns = memref.alloc(%room) : memref<?xi32>
  %entries = memref.alloc(%room) : memref<?xf32>
  %x = memref.alloc(%rows) : memref<?xf32>
  %y = memref.alloc(%rows) : memref<?xf32>
  call @fill_lengths(%starts, %first) : (memref<?xi32>, i32) -> ()
  call @accumulate(%starts) : (memref<?xi32>) -> ()
  call @fill_columns(%columns, %second) : (memref<?xi32>, i32) -> ()
  call @fill(%entries, %first) : (memref<?xf32>, i32) -> ()
  call @fill(%x, %second) : (memref<?xf32>, i32) -> ()
  scf.for %round = %c0 to %rounds step %c1 {
    func.call @multiply(%starts, %columns, %entries, %x, %y) : (memref<?xi32>, memref<?xi32>, memref<?xf32>, memref<?xf32>, memref<?xf32>) -> ()
    func.call @multiply(%starts, %columns, %entries, %y, %x) : (memref<?xi32>, memref<?xi32>, memref<?xf32>, memref<?xf32>, memref<?xf32>) -> ()
  }
  call @print_checksum(%x) : (memref<?xf32>) -> ()
  return
}
