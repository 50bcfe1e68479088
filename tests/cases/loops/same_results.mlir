// RUN: run --O0
// RUN: run
// RUN: run --threads 1
// RUN: run --unchecked
// Each function is called in ways that pass and that fail its tests, and with sizes that leave remainders.
!row = memref<?xf32, strided<[1], offset: ?>>

func.func private @shift(%from: !row, %to: !row, %n: index) attributes {no_inline} {
  %one = arith.constant 1.0 : f32
  affine.for %i = 0 to %n {
    %x = affine.load %from[%i] : !row
    %y = arith.addf %x, %one : f32
    affine.store %y, %to[%i] : !row
  }
  return
}

// The iteration at the pivot changes what the later ones read.
func.func private @scale(%m: !row, %pivot: index, %n: index) attributes {no_inline} {
  affine.for %i = 0 to %n {
    %x = affine.load %m[%i] : !row
    %by = affine.load %m[%pivot] : !row
    %y = arith.addf %x, %by : f32
    affine.store %y, %m[%i] : !row
  }
  return
}

func.func private @smooth(%from: !row, %to: !row, %n: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %back = arith.constant -2 : index
  %zero = arith.constant 0.0 : f32
  %last = arith.subi %n, %c1 : index
  scf.for %i = %c0 to %n step %c1 {
    %sum = scf.for %d = %back to %c3 step %c1 iter_args(%so_far = %zero) -> f32 {
      %raw = arith.addi %i, %d : index
      %low = arith.maxsi %raw, %c0 : index
      %at = arith.minsi %low, %last : index
      %x = memref.load %from[%at] : !row
      %next = arith.addf %so_far, %x : f32
      scf.yield %next : f32
    }
    memref.store %sum, %to[%i] : !row
  }
  return
}

func.func private @row_sums(%from: !row, %to: !row, %rows: index, %cols: index) attributes {no_inline} {
  affine.for %i = 0 to %rows {
    affine.for %j = 0 to %cols {
      %at = affine.apply affine_map<(i, j)[cols] -> (i * cols + j)>(%i, %j)[%cols]
      %x = memref.load %from[%at] : !row
      %old = affine.load %to[%i] : !row
      %new = arith.addf %old, %x : f32
      affine.store %new, %to[%i] : !row
    }
  }
  return
}

// Both arms store to one place, and one of them reads what the last iteration stored.
func.func private @running(%from: !row, %to: !row, %n: index) attributes {no_inline} {
  %limit = arith.constant 41.0 : f32
  affine.for %i = 1 to %n {
    %x = affine.load %from[%i] : !row
    %is_small = arith.cmpf olt, %x, %limit : f32
    scf.if %is_small {
      %before = affine.load %to[%i - 1] : !row
      %sum = arith.addf %before, %x : f32
      affine.store %sum, %to[%i] : !row
    } else {
      affine.store %limit, %to[%i] : !row
    }
  }
  return
}

// The branch also keeps the store in bounds, if `%to` is short.
func.func private @copy_small(%from: !row, %to: !row, %limit: f32, %n: index) attributes {no_inline} {
  affine.for %i = 0 to %n {
    %x = affine.load %from[%i] : !row
    %is_small = arith.cmpf olt, %x, %limit : f32
    scf.if %is_small {
      affine.store %x, %to[%i] : !row
    }
  }
  return
}

func.func private @show(%m: memref<2000xf32>) {
  %zero = arith.constant 0 : i32
  %prime = arith.constant 31 : i32
  %hash = affine.for %i = 0 to 2000 iter_args(%so_far = %zero) -> i32 {
    %x = affine.load %m[%i] : memref<2000xf32>
    %bits = arith.bitcast %x : f32 to i32
    %mixed = arith.muli %so_far, %prime : i32
    %next = arith.addi %mixed, %bits : i32
    affine.yield %next : i32
  }
  vector.print %hash : i32
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c27 = arith.constant 27 : index
  %c37 = arith.constant 37 : index
  %c999 = arith.constant 999 : index
  %c1000 = arith.constant 1000 : index
  %m = memref.alloc() : memref<2000xf32>
  affine.for %i = 0 to 2000 {
    %word = arith.index_cast %i : index to i32
    %real = arith.sitofp %word : i32 to f32
    %x = math.sqrt %real : f32
    affine.store %x, %m[%i] : memref<2000xf32>
  }
  %first = memref.subview %m[%c0] [%c1000] [1] : memref<2000xf32> to !row
  %overlapping = memref.subview %m[%c1] [%c1000] [1] : memref<2000xf32> to !row
  %second = memref.subview %m[%c1000] [%c1000] [1] : memref<2000xf32> to !row
  %last = memref.subview %second[%c999] [%c1] [1] : !row to !row
  %one = arith.constant 1.0 : f32
  %twenty = arith.constant 20.0 : f32

  call @copy_small(%first, %last, %one, %c999) : (!row, !row, f32, index) -> ()
  call @copy_small(%first, %second, %twenty, %c999) : (!row, !row, f32, index) -> ()
  call @show(%m) : (memref<2000xf32>) -> ()
  call @running(%second, %first, %c999) : (!row, !row, index) -> ()
  call @show(%m) : (memref<2000xf32>) -> ()
  call @shift(%first, %second, %c999) : (!row, !row, index) -> ()
  call @shift(%first, %overlapping, %c37) : (!row, !row, index) -> ()
  call @show(%m) : (memref<2000xf32>) -> ()
  call @scale(%second, %c37, %c999) : (!row, index, index) -> ()
  call @scale(%first, %c999, %c37) : (!row, index, index) -> ()
  call @scale(%first, %c1000, %c0) : (!row, index, index) -> ()
  call @show(%m) : (memref<2000xf32>) -> ()
  call @smooth(%first, %second, %c999) : (!row, !row, index) -> ()
  call @smooth(%second, %first, %c3) : (!row, !row, index) -> ()
  call @show(%m) : (memref<2000xf32>) -> ()
  call @row_sums(%first, %second, %c27, %c37) : (!row, !row, index, index) -> ()
  call @row_sums(%first, %overlapping, %c3, %c37) : (!row, !row, index, index) -> ()
  call @row_sums(%first, %second, %c1000, %c0) : (!row, !row, index, index) -> ()
  call @show(%m) : (memref<2000xf32>) -> ()
  return
}
