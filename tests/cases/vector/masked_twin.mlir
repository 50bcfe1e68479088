// RUN: run
// RUN: opt --cse --loop-invariant-code-motion | run
// An op under a mask is not the same as its twin without one.
func.func @main() {
  %v = arith.constant dense<[1, 10, 100]> : vector<3xi32>
  %mask = vector.constant_mask [2] : vector<3xi1>
  %all = vector.reduction <add>, %v : vector<3xi32> into i32
  %some = vector.mask %mask { vector.reduction <add>, %v : vector<3xi32> into i32 } : vector<3xi1> -> i32
  vector.print %all : i32
  vector.print %some : i32
  return
}
