// RUN: opt --allow-unregistered-dialect
// RUN: opt --allow-unregistered-dialect --mlir-print-op-generic | opt --allow-unregistered-dialect
#shift = affine_map<(i, j)[n] -> (n + i * 2 - j, (i + 4) mod 2, i - (i floordiv 8) * 8, -j ceildiv 3)>
!grid = memref<4x?xf32, strided<[?, 1], offset: ?>, 3>
module @outer attributes {demo.note = "caf\C3\A9\n"} {
  "demo.numbers"() {a = 255 : i8, b = -1 : si4, c = 0xFF : ui8, d = 1.5, e = 0.1 : f32, f = 0x7FC00000 : f32,
    g = 340282366920938463463374607431768211456 : i200, h = 3.14159265358979 : f80, i = 0.5 : f8E4M3FNUZ,
    j = 16777216.0 : f32, k = [1, 2.0, 3 : i32, true, unit], l = 1.0e-40 : f32, m = 123456.7 : bf16} : () -> ()
  "demo.elements"() {a = dense<[[1, 2], [3, -4]]> : vector<2x2xi8>, b = dense<[7, 7]> : tensor<2xi64>,
    c = dense<"0x0000803F00000040"> : tensor<2xf32>, d = dense<(1.0, 2.0)> : tensor<complex<f32>>,
    e = sparse<[[0, 1]], [5]> : tensor<2x2xi32>, f = dense<> : tensor<0xi1>, g = array<i1: true, false>,
    h = array<f32: 1.5>, i = array<i64>, j = dense_resource<blob> : tensor<1xi32>, k = dense<["a", "b"]> : tensor<2x!demo.s>} : () -> ()
  %a:2, %b = "demo.types"() {map = #shift, set = affine_set<(i) : (i <= 9, i == 2)>, symbol = @a::@"b c",
    other = #demo<odd one>, id = distinct[7]<>} : () -> (!grid, vector<[4]x2xi1>, tuple<none, (i32) -> (() -> ())>)
  "demo.regions"(%a#1) <{fixed = 1}> ({
  ^start(%x: i32):
    "demo.jump"(%later)[^next, ^next] : (i32) -> ()
  ^next:
    %cast = builtin.unrealized_conversion_cast %x : i32 to f32
    "demo.end"() : () -> ()
  }, {}) : (vector<[4]x2xi1>) -> ()
  %later = "demo.value"() : () -> i32
}
{-# dialect_resources: { builtin: { blob: "0x0400000001000000" } } #-}
