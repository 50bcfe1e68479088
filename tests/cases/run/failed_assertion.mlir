// RUN: ! run

func.func @main() {
  %no = arith.constant false
  cf.assert %no, "the input is sorted"
  return
}
