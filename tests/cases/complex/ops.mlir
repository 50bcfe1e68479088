// Each op on 3 - 4i, and on -0.5 + 0.25i as a second operand; then the cases at zero and at infinity.
// RUN: run --device interpreter
// RUN: run --O0
// RUN: run
// RUN: opt --convert-complex-to-standard --canonicalize | run
func.func private @show(%z: complex<f64>) {
  %re = complex.re %z : complex<f64>
  %im = complex.im %z : complex<f64>
  %parts = vector.from_elements %re, %im : vector<2xf64>
  vector.print %parts : vector<2xf64>
  return
}

func.func private @all(%z: complex<f64>, %w: complex<f64>) attributes {no_inline} {
  %neg = complex.neg %z : complex<f64>
  call @show(%neg) : (complex<f64>) -> ()
  %conj = complex.conj %z : complex<f64>
  call @show(%conj) : (complex<f64>) -> ()
  %sign = complex.sign %z : complex<f64>
  call @show(%sign) : (complex<f64>) -> ()
  %sqrt = complex.sqrt %z : complex<f64>
  call @show(%sqrt) : (complex<f64>) -> ()
  %rsqrt = complex.rsqrt %z : complex<f64>
  call @show(%rsqrt) : (complex<f64>) -> ()
  %exp = complex.exp %z : complex<f64>
  call @show(%exp) : (complex<f64>) -> ()
  %expm1 = complex.expm1 %z : complex<f64>
  call @show(%expm1) : (complex<f64>) -> ()
  %log = complex.log %z : complex<f64>
  call @show(%log) : (complex<f64>) -> ()
  %log1p = complex.log1p %z : complex<f64>
  call @show(%log1p) : (complex<f64>) -> ()
  %sin = complex.sin %z : complex<f64>
  call @show(%sin) : (complex<f64>) -> ()
  %cos = complex.cos %z : complex<f64>
  call @show(%cos) : (complex<f64>) -> ()
  %tan = complex.tan %z : complex<f64>
  call @show(%tan) : (complex<f64>) -> ()
  %tanh = complex.tanh %z : complex<f64>
  call @show(%tanh) : (complex<f64>) -> ()
  %add = complex.add %z, %w : complex<f64>
  call @show(%add) : (complex<f64>) -> ()
  %sub = complex.sub %z, %w : complex<f64>
  call @show(%sub) : (complex<f64>) -> ()
  %mul = complex.mul %z, %w : complex<f64>
  call @show(%mul) : (complex<f64>) -> ()
  %div = complex.div %z, %w : complex<f64>
  call @show(%div) : (complex<f64>) -> ()
  %pow = complex.pow %z, %w : complex<f64>
  call @show(%pow) : (complex<f64>) -> ()
  %atan2 = complex.atan2 %z, %w : complex<f64>
  call @show(%atan2) : (complex<f64>) -> ()
  %three = arith.constant 3 : i32
  %cube = complex.powi %z, %three : complex<f64>, i32
  call @show(%cube) : (complex<f64>) -> ()
  %abs = complex.abs %z : complex<f64>
  %angle = complex.angle %z : complex<f64>
  %polar = complex.create %abs, %angle : complex<f64>
  call @show(%polar) : (complex<f64>) -> ()
  %differs = complex.neq %z, %w : complex<f64>
  vector.print %differs : i1
  return
}

func.func @main() {
  %z = complex.constant [3.0, -4.0] : complex<f64>
  %w = complex.constant [-0.5, 0.25] : complex<f64>
  call @all(%z, %w) : (complex<f64>, complex<f64>) -> ()

  %zero = complex.constant [0.0, 0.0] : complex<f64>
  %huge = complex.constant [3.0e300, 4.0e300] : complex<f64>
  %infinite = complex.constant [0x7FF0000000000000 : f64, 0x7FF0000000000000 : f64] : complex<f64>
  %minus_four = complex.constant [-4.0, 0.0] : complex<f64>
  %by_zero = complex.div %z, %zero : complex<f64>
  call @show(%by_zero) : (complex<f64>) -> ()
  %by_infinity = complex.div %z, %infinite : complex<f64>
  call @show(%by_infinity) : (complex<f64>) -> ()
  %one = complex.div %huge, %huge : complex<f64>
  call @show(%one) : (complex<f64>) -> ()
  %two_i = complex.sqrt %minus_four : complex<f64>
  call @show(%two_i) : (complex<f64>) -> ()
  %root_of_zero = complex.sqrt %zero : complex<f64>
  call @show(%root_of_zero) : (complex<f64>) -> ()
  %empty_product = complex.pow %zero, %zero : complex<f64>
  call @show(%empty_product) : (complex<f64>) -> ()
  %direction = complex.sign %huge : complex<f64>
  call @show(%direction) : (complex<f64>) -> ()

  %narrow = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
  %bits = complex.bitcast %narrow : complex<f32> to i64
  %back = complex.bitcast %bits : i64 to complex<f32>
  %same = complex.eq %narrow, %back : complex<f32>
  vector.print %bits : i64
  vector.print %same : i1
  return
}
