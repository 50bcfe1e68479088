// RUN: run
// RUN: run --device interpreter
// RUN: run --device vulkan
// REQUIRES: vulkan
// What a GPU's own instructions get wrong, on a target with no narrow types.

module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>, #spirv.resource_limits<>>
} {
  memref.global @inputs : memref<4xf32> = dense<[-2.5, 0.49999997, 1.0e10, 100.0]>

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %inputs = memref.get_global @inputs : memref<4xf32>
    %table = memref.alloc() : memref<4x8xf32>
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%row, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
      %x = memref.load %inputs[%row] : memref<4xf32>
      %three = arith.constant 3.0 : f32
      %0 = math.round %x : f32
      %1 = arith.remf %x, %three : f32
      %2 = math.powf %x, %three : f32
      %3 = math.sin %x : f32
      %4 = math.tanh %x : f32
      %half = arith.truncf %x : f32 to f16
      %square = arith.mulf %half, %half : f16
      %5 = arith.extf %square : f16 to f32
      %bits = arith.bitcast %x : f32 to i32
      %byte = arith.trunci %bits : i32 to i8
      %seven = arith.constant 7 : i8
      %remainder = arith.remsi %byte, %seven : i8
      %6 = arith.sitofp %remainder : i8 to f32
      %zeros = math.cttz %byte : i8
      %7 = arith.uitofp %zeros : i8 to f32
      %all = vector.from_elements %0, %1, %2, %3, %4, %5, %6, %7 : vector<8xf32>
      vector.store %all, %table[%row, %c0] : memref<4x8xf32>, vector<8xf32>
      gpu.terminator
    }
    scf.for %row = %c0 to %c4 step %c1 {
      %all = vector.load %table[%row, %c0] : memref<4x8xf32>, vector<8xf32>
      vector.print %all : vector<8xf32>
    }
    return
  }
}
