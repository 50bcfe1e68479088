// RUN: ! run

func.func private @printMemrefF32(index)

func.func @main() {
  %address = arith.constant 8 : index
  call @printMemrefF32(%address) : (index) -> ()
  return
}
