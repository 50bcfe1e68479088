// RUN: ! run --device interpreter
// Lanes are poison one by one.

func.func @main() {
  %floats = arith.constant dense<[1.5, 300.0]> : vector<2xf32>
  %bytes = arith.fptosi %floats : vector<2xf32> to vector<2xi8>
  %first = vector.extract %bytes[0] : i8 from vector<2xi8>
  vector.print %first : i8
  vector.print %bytes : vector<2xi8>
  return
}
