// RUN: ! opt --add-checks
// A cast that nothing undoes could give a memref any size.
func.func @grow(%small: memref<4xf32>, %at: index) -> f32 {
  %large = builtin.unrealized_conversion_cast %small : memref<4xf32> to memref<400xf32>
  %x = memref.load %large[%at] : memref<400xf32>
  return %x : f32
}
