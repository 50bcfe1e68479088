// RUN: run
// RUN: run --shared-libs=/opt/llvm/libmlir_runner_utils.so,libmlir_c_runner_utils.so -e main -entry-point-result=void -O3
// The expected output is that of mlir-runner.

func.func private @rtsrand(index) -> index
func.func private @rtrand(index, index) -> index
func.func private @rtdrand(index)
func.func private @shuffle(memref<?xindex>, index) attributes {llvm.emit_c_interface}
func.func private @stdSortF32(index, memref<?xf32>) attributes {llvm.emit_c_interface}
func.func private @verifyMemRefF32(memref<*xf32>, memref<*xf32>) -> i64 attributes {llvm.emit_c_interface}
func.func private @printString(index)
func.func private @printU64(i64)
func.func private @printF64(f64)
func.func private @printOpen()
func.func private @printComma()
func.func private @printClose()
func.func private @printNewline()
func.func private @tanhf(f32) -> f32

memref.global @floats : memref<5xf32> = dense<[2.5, -1.0, 0.0, -7.0, -9.0]>
memref.global @sorted : memref<5xf32> = dense<[-7.0, -1.0, 0.0, 2.5, -9.0]>
memref.global constant @text : memref<6xi8> = dense<[104, 105, 10, 0, 33, 33]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c9 = arith.constant 9 : index
  %huge = arith.constant 1000000000000 : index
  %generator = call @rtsrand(%c9) : (index) -> index
  %small = call @rtrand(%generator, %c9) : (index, index) -> index
  %large = call @rtrand(%generator, %huge) : (index, index) -> index
  vector.print %small : index
  vector.print %large : index
  %order = memref.alloc(%c9) : memref<?xindex>
  call @shuffle(%order, %generator) : (memref<?xindex>, index) -> ()
  call @rtdrand(%generator) : (index) -> ()
  %shuffled = vector.load %order[%c0] : memref<?xindex>, vector<9xindex>
  vector.print %shuffled : vector<9xindex>

  %floats = memref.get_global @floats : memref<5xf32>
  %sorted = memref.get_global @sorted : memref<5xf32>
  %row = memref.cast %floats : memref<5xf32> to memref<?xf32>
  %actual = memref.cast %floats : memref<5xf32> to memref<*xf32>
  %expected = memref.cast %sorted : memref<5xf32> to memref<*xf32>
  %before = call @verifyMemRefF32(%actual, %expected) : (memref<*xf32>, memref<*xf32>) -> i64
  call @stdSortF32(%c4, %row) : (index, memref<?xf32>) -> ()
  %after = call @verifyMemRefF32(%actual, %expected) : (memref<*xf32>, memref<*xf32>) -> i64
  vector.print %before : i64
  vector.print %after : i64

  %text = memref.get_global @text : memref<6xi8>
  %address = memref.extract_aligned_pointer_as_index %text : memref<6xi8> -> index
  call @printString(%address) : (index) -> ()
  %minus_one = arith.constant -1 : i64
  %half = arith.constant 0.5 : f32
  %tanh = call @tanhf(%half) : (f32) -> f32
  %double = arith.extf %tanh : f32 to f64
  call @printOpen() : () -> ()
  call @printU64(%minus_one) : (i64) -> ()
  call @printComma() : () -> ()
  call @printF64(%double) : (f64) -> ()
  call @printClose() : () -> ()
  call @printNewline() : () -> ()
  return
}
