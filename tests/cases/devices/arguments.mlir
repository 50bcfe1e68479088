// RUN: run --device interpreter
// RUN: run --device cpu
// RUN: run --device vulkan
// REQUIRES: vulkan

// Narrow, wide and vector arguments, and more of them than push constants hold.
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @show(%flag: i1, %byte: i8, %wide: i64, %half: f16, %odd: i24, %three: vector<3xf64>,
                   %many: vector<4x8xi16>, %at: index, %view: memref<?xf32, strided<[?], offset: ?>>) kernel {
      %last = vector.extract %three[2] : f64 from vector<3xf64>
      %one = vector.extract %many[3, %at] : i16 from vector<4x8xi16>
      %element = memref.load %view[%at] : memref<?xf32, strided<[?], offset: ?>>
      gpu.printf "%d %hhd %lld %g %d %g %hd %g\n", %flag, %byte, %wide, %half, %odd, %last, %one, %element
          : i1, i8, i64, f16, i24, f64, i16, f32
      gpu.return
    }
  }
  memref.global "private" @data : memref<8xf32> = dense<[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]>
  func.func private @launch(%sign: i64, %at: index) {
    %c1 = arith.constant 1 : index
    %flag = arith.trunci %sign : i64 to i1
    %byte = arith.trunci %sign : i64 to i8
    %large = arith.constant 5000000000 : i64
    %wide = arith.muli %sign, %large : i64
    %half = arith.sitofp %sign : i64 to f16
    %odd = arith.trunci %sign : i64 to i24
    %real = arith.sitofp %wide : i64 to f64
    %three = vector.broadcast %real : f64 to vector<3xf64>
    %short = arith.trunci %sign : i64 to i16
    %zeros = arith.constant dense<0> : vector<4x8xi16>
    %many = vector.insert %short, %zeros[3, 2] : i16 into vector<4x8xi16>
    %data = memref.get_global @data : memref<8xf32>
    %view = memref.subview %data[%at] [3] [%at] : memref<8xf32> to memref<3xf32, strided<[?], offset: ?>>
    %any = memref.cast %view : memref<3xf32, strided<[?], offset: ?>> to memref<?xf32, strided<[?], offset: ?>>
    gpu.launch_func @kernels::@show blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
        args(%flag : i1, %byte : i8, %wide : i64, %half : f16, %odd : i24, %three : vector<3xf64>,
             %many : vector<4x8xi16>, %at : index, %any : memref<?xf32, strided<[?], offset: ?>>)
    return
  }
  func.func @main() {
    %minus = arith.constant -3 : i64
    %plus = arith.constant 4 : i64
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    call @launch(%minus, %c2) : (i64, index) -> ()
    call @launch(%plus, %c1) : (i64, index) -> ()
    return
  }
}
