// RUN: run --O0
// RUN: run
// RUN: run --threads 1
// RUN: run --unchecked
// Swapped loops, reused loads and reversed lanes keep every bit, also where the arguments are one memref.
func.func private @tiles(%c: memref<?x?xf32>, %a: memref<?x?xf32>, %b: memref<?x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %tile = arith.constant 24 : index
  scf.for %jj = %c0 to %n step %tile {
    %j_full = arith.addi %jj, %tile : index
    %j_end = arith.minsi %j_full, %n : index
    scf.for %kk = %c0 to %n step %tile {
      %k_full = arith.addi %kk, %tile : index
      %k_end = arith.minsi %k_full, %n : index
      scf.for %i = %c0 to %n step %c1 {
        scf.for %k = %kk to %k_end step %c1 {
          %x = memref.load %a[%i, %k] : memref<?x?xf32>
          scf.for %j = %jj to %j_end step %c1 {
            %y = memref.load %b[%k, %j] : memref<?x?xf32>
            %old = memref.load %c[%i, %j] : memref<?x?xf32>
            %term = arith.mulf %x, %y : f32
            %new = arith.addf %old, %term : f32
            memref.store %new, %c[%i, %j] : memref<?x?xf32>
          }
        }
      }
    }
  }
  return
}

// The first inner pair of loops may be swapped. The second reads a neighbour, and may not.
func.func private @sweeps(%m: memref<?x?xf32>, %by: memref<?x?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = arith.constant 37 : index
  %half = arith.constant 0.5 : f32
  scf.for %i = %c0 to %size step %c1 {
    scf.for %k = %c0 to %size step %c1 {
      scf.for %j = %c0 to %size step %c1 {
        %old = memref.load %m[%i, %j] : memref<?x?xf32>
        %term = memref.load %by[%k, %j] : memref<?x?xf32>
        %sum = arith.addf %old, %term : f32
        %new = arith.mulf %sum, %half : f32
        memref.store %new, %m[%i, %j] : memref<?x?xf32>
      }
    }
    scf.for %k = %c0 to %size step %c1 {
      scf.for %j = %c0 to %size step %c1 {
        %next = arith.addi %j, %c1 : index
        %old = memref.load %m[%i, %j] : memref<?x?xf32>
        %term = memref.load %m[%i, %next] : memref<?x?xf32>
        %sum = arith.addf %old, %term : f32
        %new = arith.mulf %sum, %half : f32
        memref.store %new, %m[%i, %j] : memref<?x?xf32>
      }
    }
  }
  return
}

// The last load follows a store that may have changed its element.
func.func private @backwards(%m: memref<?x?xf32>, %from: memref<?x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %half = arith.constant 0.5 : f32
  %last = arith.subi %n, %c1 : index
  scf.for %i = %c0 to %n step %c1 {
    scf.for %count = %c0 to %n step %c1 {
      %j = arith.subi %last, %count : index
      %x = memref.load %from[%i, %j] : memref<?x?xf32>
      %same = memref.load %from[%i, %j] : memref<?x?xf32>
      %scaled = arith.mulf %x, %half : f32
      %sum = arith.addf %scaled, %same : f32
      memref.store %sum, %m[%i, %j] : memref<?x?xf32>
      %again = memref.load %from[%i, %j] : memref<?x?xf32>
      %forwards = memref.load %from[%i, %count] : memref<?x?xf32>
      %product = arith.mulf %again, %forwards : f32
      %new = arith.addf %product, %sum : f32
      memref.store %new, %m[%i, %j] : memref<?x?xf32>
    }
    scf.for %count = %c0 to %n step %c1 {
      %j = arith.subi %last, %count : index
      %x = memref.load %m[%i, %j] : memref<?x?xf32>
      %y = memref.load %from[%i, %j] : memref<?x?xf32>
      %scaled = arith.mulf %x, %half : f32
      %new = arith.subf %scaled, %y : f32
      memref.store %new, %m[%i, %j] : memref<?x?xf32>
    }
  }
  return
}

func.func private @filled(%n: index, %seed: i32) -> memref<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %five = arith.constant 5 : i32
  %odd = arith.constant 1013904223 : i32
  %scale = arith.constant 1.0e-11 : f32
  %m = memref.alloc(%n, %n) : memref<?x?xf32>
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%before = %seed) -> i32 {
    %after = scf.for %j = %c0 to %n step %c1 iter_args(%state = %before) -> i32 {
      %grown = arith.muli %state, %five : i32
      %next = arith.addi %grown, %odd : i32
      %float = arith.sitofp %next : i32 to f32
      %small = arith.mulf %float, %scale : f32
      memref.store %small, %m[%i, %j] : memref<?x?xf32>
      scf.yield %next : i32
    }
    scf.yield %after : i32
  }
  return %m : memref<?x?xf32>
}

func.func private @print_hash(%m: memref<?x?xf32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9 : i32
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%before = %nine) -> i32 {
    %after = scf.for %j = %c0 to %n step %c1 iter_args(%hash = %before) -> i32 {
      %x = memref.load %m[%i, %j] : memref<?x?xf32>
      %bits = arith.bitcast %x : f32 to i32
      %mixed = arith.muli %hash, %nine : i32
      %next = arith.addi %mixed, %bits : i32
      scf.yield %next : i32
    }
    scf.yield %after : i32
  }
  vector.print %total : i32
  return
}

func.func @main() {
  %n = arith.constant 53 : index
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %a = call @filled(%n, %one) : (index, i32) -> memref<?x?xf32>
  %b = call @filled(%n, %two) : (index, i32) -> memref<?x?xf32>
  call @tiles(%a, %b, %b, %n) : (memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>, index) -> ()
  call @print_hash(%a, %n) : (memref<?x?xf32>, index) -> ()
  call @tiles(%a, %a, %b, %n) : (memref<?x?xf32>, memref<?x?xf32>, memref<?x?xf32>, index) -> ()
  call @print_hash(%a, %n) : (memref<?x?xf32>, index) -> ()
  call @sweeps(%a, %b) : (memref<?x?xf32>, memref<?x?xf32>) -> ()
  call @print_hash(%a, %n) : (memref<?x?xf32>, index) -> ()
  call @sweeps(%a, %a) : (memref<?x?xf32>, memref<?x?xf32>) -> ()
  call @print_hash(%a, %n) : (memref<?x?xf32>, index) -> ()
  call @backwards(%a, %b, %n) : (memref<?x?xf32>, memref<?x?xf32>, index) -> ()
  call @print_hash(%a, %n) : (memref<?x?xf32>, index) -> ()
  call @backwards(%a, %a, %n) : (memref<?x?xf32>, memref<?x?xf32>, index) -> ()
  call @print_hash(%a, %n) : (memref<?x?xf32>, index) -> ()
  return
}
