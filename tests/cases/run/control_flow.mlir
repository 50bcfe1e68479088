// RUN: run
// RUN: run --O0
// Loops whose counters would wrap, a switch, many results, and functions as values.

memref.global @opaque : memref<4xi8> = dense<[120, 127, 5, 4]>

func.func private @number(%i: index) -> i8 {
  %numbers = memref.get_global @opaque : memref<4xi8>
  %number = memref.load %numbers[%i] : memref<4xi8>
  return %number : i8
}

func.func private @count(%from: i8, %to: i8, %step: i8) {
  scf.for %i = %from to %to step %step : i8 {
    vector.print %i : i8 punctuation <comma>
  }
  vector.print punctuation <newline>
  return
}

func.func private @name(%flag: i32) -> i32 {
  %none = arith.constant 0 : i32
  cf.switch %flag : i32, [default: ^done(%none : i32), -1: ^negative, 7: ^done(%flag : i32), 100: ^large, 3: ^large]
^negative:
  %minus = arith.constant -10 : i32
  cf.br ^done(%minus : i32)
^large:
  %plus = arith.constant 10 : i32
  cf.br ^done(%plus : i32)
^done(%result: i32):
  return %result : i32
}

func.func private @rotate(%a: i128, %b: f32, %c: vector<9xi32>, %d: vector<3xi1>, %e: i8, %f: f64)
    -> (f64, i128, f32, vector<9xi32>, vector<3xi1>, i8) {
  return %f, %a, %b, %c, %d, %e : f64, i128, f32, vector<9xi32>, vector<3xi1>, i8
}

func.func private @printI64(i64)
func.func private @printNewline()

func.func @main() -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %from = call @number(%c0) : (index) -> i8
  %to = call @number(%c1) : (index) -> i8
  %five = call @number(%c2) : (index) -> i8
  %four = arith.constant 4 : i8
  call @count(%from, %to, %five) : (i8, i8, i8) -> ()
  call @count(%to, %from, %five) : (i8, i8, i8) -> ()
  scf.for %i = %from to %to step %four : i8 {
    vector.print %i : i8
  }

  %low = arith.constant -2 : i32
  %high = arith.constant 8 : i32
  %step = arith.constant 1 : i32
  scf.for %flag = %low to %high step %step : i32 {
    %name = func.call @name(%flag) : (i32) -> i32
    vector.print %name : i32 punctuation <comma>
  }
  vector.print punctuation <newline>

  %a = arith.constant -170141183460469231731687303715884105727 : i128
  %b = arith.constant 0.1 : f32
  %c = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 9]> : vector<9xi32>
  %d = arith.constant dense<[true, false, true]> : vector<3xi1>
  %f = arith.constant 1.0e+300 : f64
  %rotate = func.constant @rotate
      : (i128, f32, vector<9xi32>, vector<3xi1>, i8, f64) -> (f64, i128, f32, vector<9xi32>, vector<3xi1>, i8)
  %r:6 = call_indirect %rotate(%a, %b, %c, %d, %five, %f)
      : (i128, f32, vector<9xi32>, vector<3xi1>, i8, f64) -> (f64, i128, f32, vector<9xi32>, vector<3xi1>, i8)
  vector.print %r#0 : f64
  vector.print %r#1 : i128
  vector.print %r#2 : f32
  vector.print %r#3 : vector<9xi32>
  vector.print %r#4 : vector<3xi1>

  %print = func.constant @printI64 : (i64) -> ()
  %wide = arith.extsi %r#5 : i8 to i64
  call_indirect %print(%wide) : (i64) -> ()
  call @printNewline() : () -> ()
  return %low : i32
}
