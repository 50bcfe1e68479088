// RUN: opt --lower-affine --simplify --loop-invariant-code-motion --optimize-loop-nests=only=parallel,speculate,forward --simplify
memref.global @a : memref<1000xf32>

// The store happens always, and writes back what is there if it should not.
func.func @guarded(%limit: f32) {
  %a = memref.get_global @a : memref<1000xf32>
  affine.for %i = 0 to 1000 {
    %x = affine.load %a[%i] : memref<1000xf32>
    %is_above = arith.cmpf ogt, %x, %limit : f32
    scf.if %is_above {
      memref.store %limit, %a[%i] : memref<1000xf32>
    }
  }
  return
}

// Nested branches that all store to one place leave one store.
func.func @nested(%low: f32, %high: f32) {
  %a = memref.get_global @a : memref<1000xf32>
  affine.for %i = 0 to 1000 {
    %x = affine.load %a[%i] : memref<1000xf32>
    %is_below = arith.cmpf olt, %x, %low : f32
    scf.if %is_below {
      memref.store %high, %a[%i] : memref<1000xf32>
    } else {
      %is_above = arith.cmpf ogt, %x, %high : f32
      scf.if %is_above {
        memref.store %low, %a[%i] : memref<1000xf32>
      } else {
        %negated = arith.negf %x : f32
        memref.store %negated, %a[%i] : memref<1000xf32>
      }
    }
  }
  return
}

// The stored value reaches the next iteration in a register.
func.func @recurrence(%step: f32) {
  %a = memref.get_global @a : memref<1000xf32>
  affine.for %i = 1 to 1000 {
    %x = affine.load %a[%i - 1] : memref<1000xf32>
    %y = arith.addf %x, %step : f32
    affine.store %y, %a[%i] : memref<1000xf32>
  }
  return
}

// For integers that leaves a scan, which may have lanes.
func.func @scan(%step: i32) {
  %counts = memref.get_global @counts : memref<1000xi32>
  affine.for %i = 1 to 1000 {
    %x = affine.load %counts[%i - 1] : memref<1000xi32>
    %y = arith.addi %x, %step : i32
    affine.store %y, %counts[%i] : memref<1000xi32>
  }
  return
}
memref.global @counts : memref<1000xi32>

// A branch gives the element that it leaves for the next iteration.
func.func @bubble() {
  %a = memref.get_global @a : memref<1000xf32>
  affine.for %i = 0 to 999 {
    %x = affine.load %a[%i] : memref<1000xf32>
    %y = affine.load %a[%i + 1] : memref<1000xf32>
    %is_above = arith.cmpf ogt, %x, %y : f32
    scf.if %is_above {
      affine.store %y, %a[%i] : memref<1000xf32>
      affine.store %x, %a[%i + 1] : memref<1000xf32>
    }
  }
  return
}

// The least element is carried along with its place.
func.func @least() -> index {
  %a = memref.get_global @a : memref<1000xf32>
  %c0 = arith.constant 0 : index
  %place = affine.for %i = 1 to 1000 iter_args(%best = %c0) -> index {
    %x = affine.load %a[%i] : memref<1000xf32>
    %y = memref.load %a[%best] : memref<1000xf32>
    %is_below = arith.cmpf olt, %x, %y : f32
    %next = arith.select %is_below, %i, %best : index
    affine.yield %next : index
  }
  return %place : index
}
