// The buffer is carried as a vector of indices, which signed ops then split into words.
func.func @main() {
  %c1 = arith.constant 1 : index
  gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%x, %y, %z) in (%g = %c1, %h = %c1, %i = %c1) {
    cf.br ^loop
  ^loop:
    %own = memref.alloca() : memref<3xf32>
    %more = arith.cmpi eq, %x, %c1 : index
    cf.cond_br %more, ^loop, ^done
  ^done:
    %unused = memref.load %own[%c1] : memref<3xf32>
    gpu.terminator
  }
  return
}
