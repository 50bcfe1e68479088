// Complex numbers in globals, buffers, loops and kernels.
// RUN: run --device interpreter
// RUN: run --O0
// RUN: run
// RUN: run --device spirv-cpu
memref.global constant @roots : memref<4xcomplex<f32>> = dense<[(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %roots = memref.get_global @roots : memref<4xcomplex<f32>>
  %turned = memref.alloc() : memref<4xcomplex<f32>>
  memref.copy %roots, %turned : memref<4xcomplex<f32>> to memref<4xcomplex<f32>>
  %seed = memref.load %roots[%c1] : memref<4xcomplex<f32>>
  %two = complex.constant [2.0 : f32, 0.0 : f32] : complex<f32>
  %factor = complex.add %seed, %two : complex<f32>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%i, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %z = memref.load %turned[%i] : memref<4xcomplex<f32>>
    %product = complex.mul %z, %factor : complex<f32>
    memref.store %product, %turned[%i] : memref<4xcomplex<f32>>
    gpu.terminator
  }
  %all = scf.for %i = %c0 to %c4 step %c1 iter_args(%so_far = %two) -> complex<f32> {
    %z = memref.load %turned[%i] : memref<4xcomplex<f32>>
    %next = complex.mul %so_far, %z : complex<f32>
    %re = complex.re %next : complex<f32>
    vector.print %re : f32
    scf.yield %next : complex<f32>
  }
  %im = complex.im %all : complex<f32>
  vector.print %im : f32
  memref.dealloc %turned : memref<4xcomplex<f32>>
  return
}
