// RUN: run
// RUN: run --device interpreter
// RUN: opt --canonicalize --cse | run
func.func @swap(%a: vector<2x2xi64>, %b: vector<i64>) -> (vector<i64>, vector<2x2xi64>) {
  return %b, %a : vector<i64>, vector<2x2xi64>
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %start = arith.constant dense<[[1, 2], [3, 4]]> : vector<2x2xi64>
  %point = arith.constant dense<9> : vector<i64>
  %grown = scf.for %i = %c0 to %c5 step %c1 iter_args(%v = %start) -> vector<2x2xi64> {
    %odd = arith.index_cast %i : index to i1
    %next = scf.if %odd -> vector<2x2xi64> {
      %turned = vector.transpose %v, [1, 0] : vector<2x2xi64> to vector<2x2xi64>
      scf.yield %turned : vector<2x2xi64>
    } else {
      %sum = arith.addi %v, %start : vector<2x2xi64>
      scf.yield %sum : vector<2x2xi64>
    }
    scf.yield %next : vector<2x2xi64>
  }
  %same:2 = call @swap(%grown, %point) : (vector<2x2xi64>, vector<i64>) -> (vector<i64>, vector<2x2xi64>)
  cf.br ^show(%same#1 : vector<2x2xi64>)
^show(%shown: vector<2x2xi64>):
  vector.print %shown : vector<2x2xi64>
  vector.print %same#0 : vector<i64>
  return
}
