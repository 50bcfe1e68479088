// RUN: opt --cpu-outline-leaves=cpu=avx2 --canonicalize --cse
// The loop moves away from the print. AVX2 has no minimum of 64-bit lanes, and its reduction becomes shuffles.
func.func @show_least(%data: memref<?xi64>, %n: index, %start: vector<4xi64>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %lanes = scf.for %i = %c0 to %n step %c4 iter_args(%so_far = %start) -> vector<4xi64> {
    %next = vector.load %data[%i] : memref<?xi64>, vector<4xi64>
    %lesser = arith.minsi %so_far, %next : vector<4xi64>
    scf.yield %lesser : vector<4xi64>
  }
  %sum = vector.reduction <add>, %lanes : vector<4xi64> into i64
  vector.print %sum : i64
  return
}
