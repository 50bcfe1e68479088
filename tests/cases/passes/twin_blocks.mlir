// RUN: opt --canonicalize=region-simplify=aggressive

// The blocks differ in a value from outside, which becomes an argument.
func.func @stores(%c: i1, %d: i1, %m: memref<i32>, %x: i32, %y: i32) {
  cf.cond_br %c, ^first, ^other
^other:
  memref.store %x, %m[] : memref<i32>
  cf.cond_br %d, ^second, ^end
^first:
  %a = arith.muli %x, %x : i32
  memref.store %a, %m[] : memref<i32>
  cf.br ^end
^second:
  %b = arith.muli %x, %y : i32
  memref.store %b, %m[] : memref<i32>
  cf.br ^end
^end:
  return
}

// Blocks that differ in an attribute, or in their own wiring, are no twins.
func.func @distinct(%flag: i32, %x: i32, %y: i32) -> i1 {
  cf.switch %flag : i32, [default: ^less(%x, %y : i32, i32), 0: ^greater(%x, %y : i32, i32), 1: ^swapped(%x, %y : i32, i32),
                          2: ^less(%y, %x : i32, i32), 3: ^greater(%y, %x : i32, i32), 4: ^swapped(%y, %x : i32, i32)]
^less(%a: i32, %b: i32):
  %0 = arith.cmpi slt, %a, %b : i32
  return %0 : i1
^greater(%c: i32, %d: i32):
  %1 = arith.cmpi sgt, %c, %d : i32
  return %1 : i1
^swapped(%e: i32, %f: i32):
  %2 = arith.cmpi slt, %f, %e : i32
  return %2 : i1
}
