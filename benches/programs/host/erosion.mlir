// Erosion of a grey image with a 3x3 window that stops at the edges (i32, guarded accesses).

func.func private @erode(%from: memref<?x?xi32>, %to: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %back = arith.constant -1 : index
  %gain = arith.constant 3 : i32
  %height = memref.dim %from, %c0 : memref<?x?xi32>
  %width = memref.dim %from, %c1 : memref<?x?xi32>
  scf.for %y = %c0 to %height step %c1 {
    scf.for %x = %c0 to %width step %c1 {
      %centre = memref.load %from[%y, %x] : memref<?x?xi32>
      %least = scf.for %dy = %back to %c2 step %c1 iter_args(%above = %centre) -> (i32) {
        %through_row = scf.for %dx = %back to %c2 step %c1 iter_args(%so_far = %above) -> (i32) {
          %row = arith.addi %y, %dy : index
          %col = arith.addi %x, %dx : index
          %has_row = arith.cmpi ult, %row, %height : index
          %has_col = arith.cmpi ult, %col, %width : index
          %inside = arith.andi %has_row, %has_col : i1
          %next = scf.if %inside -> (i32) {
            %pixel = memref.load %from[%row, %col] : memref<?x?xi32>
            %darker = arith.minsi %pixel, %so_far : i32
            scf.yield %darker : i32
          } else {
            scf.yield %so_far : i32
          }
          scf.yield %next : i32
        }
        scf.yield %through_row : i32
      }
      %sum = arith.addi %least, %centre : i32
      %mixed = arith.xori %sum, %gain : i32
      %one = arith.constant 1 : i32
      %mean = arith.shrsi %mixed, %one : i32
      memref.store %mean, %to[%y, %x] : memref<?x?xi32>
    }
  }
  return
}

func.func private @fill(%m: memref<?x?xi32>, %seed: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %multiplier = arith.constant 1664525 : i32
  %increment = arith.constant 1013904223 : i32
  %shift = arith.constant 12 : i32
  %rows = memref.dim %m, %c0 : memref<?x?xi32>
  %cols = memref.dim %m, %c1 : memref<?x?xi32>
  %last = scf.for %i = %c0 to %rows step %c1 iter_args(%before = %seed) -> (i32) {
    %after = scf.for %j = %c0 to %cols step %c1 iter_args(%state = %before) -> (i32) {
      %scaled = arith.muli %state, %multiplier : i32
      %next = arith.addi %scaled, %increment : i32
      %high = arith.shrui %next, %shift : i32
      memref.store %high, %m[%i, %j] : memref<?x?xi32>
      scf.yield %next : i32
    }
    scf.yield %after : i32
  }
  return
}

func.func private @print_checksum(%m: memref<?x?xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %prime = arith.constant 31 : i32
  %rows = memref.dim %m, %c0 : memref<?x?xi32>
  %cols = memref.dim %m, %c1 : memref<?x?xi32>
  %total = scf.for %i = %c0 to %rows step %c1 iter_args(%before = %zero) -> (i32) {
    %after = scf.for %j = %c0 to %cols step %c1 iter_args(%hash = %before) -> (i32) {
      %value = memref.load %m[%i, %j] : memref<?x?xi32>
      %mixed = arith.muli %hash, %prime : i32
      %next = arith.addi %mixed, %value : i32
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
  %height = arith.constant 600 : index
  %width = arith.constant 801 : index
  %rounds = arith.constant 150 : index
  %image = memref.alloc(%height, %width) : memref<?x?xi32>
  %scratch = memref.alloc(%height, %width) : memref<?x?xi32>
  call @fill(%image, %first) : (memref<?x?xi32>, i32) -> ()
  %result, %spare = scf.for %round = %c0 to %rounds step %c1 iter_args(%from = %image, %to = %scratch) -> (memref<?x?xi32>, memref<?x?xi32>) {
    func.call @erode(%from, %to) : (memref<?x?xi32>, memref<?x?xi32>) -> ()
    scf.yield %to, %from : memref<?x?xi32>, memref<?x?xi32>
  }
  call @print_checksum(%result) : (memref<?x?xi32>) -> ()
  return
}
