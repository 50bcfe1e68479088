// RUN: opt --symbol-dce

memref.global "private" @used : memref<i32> = dense<1>
memref.global "private" @used_by_the_dead : memref<i32> = dense<2>

func.func private @ping() {
  %cell = memref.get_global @used_by_the_dead : memref<i32>
  call @pong() : () -> ()
  return
}

func.func private @pong() {
  call @ping() : () -> ()
  return
}

module @inner attributes {sym_visibility = "private"} {
  func.func nested @reached() {
    return
  }
  func.func nested @unreached() {
    return
  }
}

func.func @main() attributes {test.reference = @inner::@reached} {
  %cell = memref.get_global @used : memref<i32>
  return
}
