// RUN: ! run --device cpu
// RUN: ! run --device cpu --O0
// RUN: ! run --device spirv-cpu
func.func @main() {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %unlucky = arith.constant 77 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1) {
    %id = gpu.global_id x
    %ok = arith.cmpi ne, %id, %unlucky : index
    cf.assert %ok, "an unlucky number"
    gpu.terminator
  }
  return
}
