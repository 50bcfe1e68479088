// The nearest of a few centres for each point, and how many points each has (f32, argmin, histogram).

func.func private @assign(%points: memref<?x?xf32>, %centres: memref<?x?xf32>, %counts: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %far = arith.constant 1.0e30 : f32
  %one = arith.constant 1 : i32
  %point_count = memref.dim %points, %c0 : memref<?x?xf32>
  %centre_count = memref.dim %centres, %c0 : memref<?x?xf32>
  %axes = memref.dim %points, %c1 : memref<?x?xf32>
  scf.for %point = %c0 to %point_count step %c1 {
    %nearest, %least = scf.for %centre = %c0 to %centre_count step %c1 iter_args(%best = %c0, %best_distance = %far) -> (index, f32) {
      %distance = scf.for %axis = %c0 to %axes step %c1 iter_args(%so_far = %zero) -> (f32) {
        %x = memref.load %points[%point, %axis] : memref<?x?xf32>
        %y = memref.load %centres[%centre, %axis] : memref<?x?xf32>
        %gap = arith.subf %x, %y : f32
        %square = arith.mulf %gap, %gap : f32
        %sum = arith.addf %so_far, %square : f32
        scf.yield %sum : f32
      }
      %is_nearer = arith.cmpf olt, %distance, %best_distance : f32
      %next, %next_distance = scf.if %is_nearer -> (index, f32) {
        scf.yield %centre, %distance : index, f32
      } else {
        scf.yield %best, %best_distance : index, f32
      }
      scf.yield %next, %next_distance : index, f32
    }
    %count = memref.load %counts[%nearest] : memref<?xi32>
    %more = arith.addi %count, %one : i32
    memref.store %more, %counts[%nearest] : memref<?xi32>
  }
  return
}

func.func private @fill(%m: memref<?x?xf32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 22 : i32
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

func.func private @fill_counts(%m: memref<?xi32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 31 : i32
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
  %first = arith.constant 17 : i32
  %second = arith.constant 29 : i32
  %point_count = arith.constant 60000 : index
  %centre_count = arith.constant 120 : index
  %axes = arith.constant 50 : index
  %points = memref.alloc(%point_count, %axes) : memref<?x?xf32>
  %centres = memref.alloc(%centre_count, %axes) : memref<?x?xf32>
  %counts = memref.alloc(%centre_count) : memref<?xi32>
  call @fill(%points, %first) : (memref<?x?xf32>, i32) -> ()
  call @fill(%centres, %second) : (memref<?x?xf32>, i32) -> ()
  call @fill_counts(%counts, %first) : (memref<?xi32>, i32) -> ()
  call @assign(%points, %centres, %counts) : (memref<?x?xf32>, memref<?x?xf32>, memref<?xi32>) -> ()
  call @print_checksum(%counts) : (memref<?xi32>) -> ()
  return
}
