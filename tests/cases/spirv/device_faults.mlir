// A fault and printed text come back through the binary's status buffer.
// RUN: ! run --device spirv-cpu

func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %bytes = memref.alloc() : memref<3xi8>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %byte = arith.index_cast %x : index to i8
    gpu.printf "thread %d\n", %byte : i8
    memref.store %byte, %bytes[%x] : memref<3xi8>
    gpu.terminator
  }
  return
}
