// A fill, a sum and a square root are one kernel, with partial sums. Both norms call the same function.
// RUN: opt --linalg-fuse-elementwise-ops --one-shot-bufferize=mark --linalg-generate-cpu-code=cpu=avx512 --plan-memory --simplify

!rows = tensor<8x96xf32>
!sums = tensor<8xf32>
func.func @norms(%a: !rows, %b: !rows) -> (!sums, !sums) {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : !sums
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : !sums) -> !sums
  %sums_a = linalg.reduce { arith.addf } ins(%a : !rows) outs(%zeros : !sums) dimensions = [1]
  %sums_b = linalg.reduce { arith.addf } ins(%b : !rows) outs(%zeros : !sums) dimensions = [1]
  %roots_a = linalg.sqrt ins(%sums_a : !sums) outs(%empty : !sums) -> !sums
  %roots_b = linalg.sqrt ins(%sums_b : !sums) outs(%empty : !sums) -> !sums
  return %roots_a, %roots_b : !sums, !sums
}
