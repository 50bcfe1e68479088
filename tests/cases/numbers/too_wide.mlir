// RUN: ! run

func.func @main() {
  %seconds = func.call @rtclock() : () -> f64
  %wide = arith.extf %seconds : f64 to f128
  %square = arith.mulf %wide, %wide : f128
  %narrow = arith.truncf %square : f128 to f32
  vector.print %narrow : f32
  return
}

func.func private @rtclock() -> f64
