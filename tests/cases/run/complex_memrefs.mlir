// RUN: run
// The runner functions compare both parts of a complex number.
memref.global @a : memref<3xcomplex<f64>> = dense<[(1.0, 2.0), (3.0, -4.5), (0.0, 1.0)]>
memref.global @b : memref<3xcomplex<f64>> = dense<[(1.0, 2.0), (3.0, 4.5), (7.0, 1.0)]>
func.func private @verifyMemRefC64(memref<*xcomplex<f64>>, memref<*xcomplex<f64>>) -> i64
func.func @main() -> i64 {
  %a = memref.get_global @a : memref<3xcomplex<f64>>
  %b = memref.get_global @b : memref<3xcomplex<f64>>
  %x = memref.cast %a : memref<3xcomplex<f64>> to memref<*xcomplex<f64>>
  %y = memref.cast %b : memref<3xcomplex<f64>> to memref<*xcomplex<f64>>
  %differences = call @verifyMemRefC64(%x, %y) : (memref<*xcomplex<f64>>, memref<*xcomplex<f64>>) -> i64
  return %differences : i64
}
