// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device spirv-cpu
// A kernel passes a function to a helper, and prints with vector.print.
func.func @square(%x: i32) -> i32 {
  %product = arith.muli %x, %x : i32
  return %product : i32
}

func.func @twice(%f: (i32) -> i32, %x: i32) -> i32 {
  %once = func.call_indirect %f(%x) : (i32) -> i32
  %again = func.call_indirect %f(%once) : (i32) -> i32
  return %again : i32
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %three = arith.constant 3 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %f = func.constant @square : (i32) -> i32
    %power = func.call @twice(%f, %three) : ((i32) -> i32, i32) -> i32
    vector.print str "100%: "
    vector.print %power : i32
    %grid = arith.constant dense<[[0.5, -1.0], [2.0, 1.0e9]]> : vector<2x2xf32>
    vector.print %grid : vector<2x2xf32>
    gpu.terminator
  }
  return
}
