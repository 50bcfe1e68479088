// RUN: opt --cse

func.func @dominance(%c: i1, %x: i32, %y: i32) -> i32 {
  %sum = arith.addi %x, %y : i32
  cf.cond_br %c, ^left, ^right
^left:
  %swapped = arith.addi %y, %x : i32
  %left = arith.muli %swapped, %sum : i32
  return %left : i32
^right:
  %right = arith.muli %sum, %sum : i32
  return %right : i32
}

func.func @loads(%c: i1, %cell: memref<i32>) -> (i32, i32, i32) {
  %first = memref.load %cell[] : memref<i32>
  %same = memref.load %cell[] : memref<i32>
  scf.if %c {
    memref.store %same, %cell[] : memref<i32>
  }
  %other = memref.load %cell[] : memref<i32>
  return %first, %same, %other : i32, i32, i32
}

func.func @regions(%c: i1, %x: i32) -> (i32, i32, memref<i32>, memref<i32>) {
  %a = scf.if %c -> i32 {
    %square = arith.muli %x, %x : i32
    scf.yield %square : i32
  } else {
    scf.yield %x : i32
  }
  %b = scf.if %c -> i32 {
    %square = arith.muli %x, %x : i32
    scf.yield %square : i32
  } else {
    scf.yield %x : i32
  }
  %one = memref.alloc() : memref<i32>
  %two = memref.alloc() : memref<i32>
  return %a, %b, %one, %two : i32, i32, memref<i32>, memref<i32>
}
