// RUN: run
// The API tests also build this as C++. Each function does what a plain translation gets wrong.
memref.global "private" constant @edges : memref<3xi64> = dense<[-9223372036854775808, -1, 9223372036854775807]>

func.func private @printF32(f32)
func.func private @printNewline()

func.func @overflow(%least: i64, %minus_one: i64, %most: i64) {
  %sum = arith.addi %most, %most : i64
  vector.print %sum : i64
  %rest = arith.remsi %least, %minus_one : i64
  vector.print %rest : i64
  %narrow = arith.trunci %minus_one : i64 to i16
  %square = arith.muli %narrow, %narrow : i16
  vector.print %square : i16
  %c63 = arith.constant 63 : i64
  %shifted = arith.shli %minus_one, %c63 : i64
  vector.print %shifted : i64
  %bit = arith.trunci %least : i64 to i1
  vector.print %bit : i1
  return
}

func.func @loops(%minus_one: i64) {
  %from = arith.index_cast %minus_one : i64 to index
  %c1 = arith.constant 1 : index
  scf.for %i = %from to %c1 step %c1 {
    %signed = arith.index_cast %i : index to i32
    vector.print %signed : i32
  }
  %c0 = arith.constant 0 : i32
  %last = arith.constant 2147483647 : i32
  %stride = arith.constant 1500000000 : i32
  %pair:2 = scf.for %i = %c0 to %last step %stride iter_args(%a = %c0, %b = %last) -> (i32, i32) : i32 {
    %next = arith.addi %a, %i : i32
    scf.yield %b, %next : i32, i32
  }
  vector.print %pair#0 : i32
  vector.print %pair#1 : i32
  return
}

func.func @halve(%x: f32) -> f32 {
  %half = arith.constant 0.5 : f32
  %result = arith.mulf %x, %half : f32
  return %result : f32
}

func.func @apply(%f: (f32) -> f32, %x: f32) -> f32 {
  %result = call_indirect %f(%x) : (f32) -> f32
  return %result : f32
}

func.func @buffers(%size: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %bytes = memref.alloc(%size) : memref<?xi8>
  %floats = memref.view %bytes[%c1][] : memref<?xi8> to memref<2xf32>
  %words = memref.view %bytes[%c1][] : memref<?xi8> to memref<2xi32>
  %three = arith.constant 0x40400000 : i32
  memref.store %three, %words[%c0] : memref<2xi32>
  memref.store %three, %words[%c1] : memref<2xi32>
  %copy = memref.alloca() : memref<2xf32>
  memref.copy %floats, %copy : memref<2xf32> to memref<2xf32>
  %x = memref.load %copy[%c1] : memref<2xf32>
  %old = memref.atomic_rmw addf %x, %copy[%c0] : (f32, memref<2xf32>) -> f32
  %sum = memref.load %copy[%c0] : memref<2xf32>
  %halve = func.constant @halve : (f32) -> f32
  %y = call @apply(%halve, %sum) : ((f32) -> f32, f32) -> f32
  call @printF32(%y) : (f32) -> ()
  call @printNewline() : () -> ()
  memref.dealloc %bytes : memref<?xi8>
  return
}

func.func @countdown(%start: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  cf.br ^test(%start, %c0 : i32, i32)
^test(%left: i32, %total: i32):
  %next = arith.shrui %left, %c1 : i32
  %more = arith.addi %total, %left : i32
  cf.switch %left : i32, [default: ^test(%next, %more : i32, i32), 0: ^done]
^done:
  return %total : i32
}

func.func @main() -> i32 {
  %edges = memref.get_global @edges : memref<3xi64>
  %least = affine.load %edges[0] : memref<3xi64>
  %minus_one = affine.load %edges[1] : memref<3xi64>
  %most = affine.load %edges[2] : memref<3xi64>
  call @overflow(%least, %minus_one, %most) : (i64, i64, i64) -> ()
  call @loops(%minus_one) : (i64) -> ()
  %c9 = arith.constant 9 : index
  call @buffers(%c9) : (index) -> ()
  vector.print str "100% \22text\22 ??/ \\n\0A"
  %c20 = arith.constant 20 : i32
  %total = call @countdown(%c20) : (i32) -> i32
  return %total : i32
}
