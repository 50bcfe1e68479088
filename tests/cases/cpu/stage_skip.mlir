// RUN: opt --skip-quiet-iterations --canonicalize --cse
// Nothing tells the probe that the zero is there, so it looks only where the buffer has 64 more elements.
func.func @length(%text: memref<?xi8>) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i8
  %end = scf.while (%i = %c0) : (index) -> index {
    %letter = memref.load %text[%i] : memref<?xi8>
    %goes_on = arith.cmpi ne, %letter, %zero : i8
    scf.condition(%goes_on) %i : index
  } do {
  ^bb0(%i: index):
    %next = arith.addi %i, %c1 : index
    scf.yield %next : index
  }
  return %end : index
}

func.func @lowest(%data: memref<300xf32>, %start: f32) -> (f32, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c300 = arith.constant 300 : index
  %found:2 = scf.for %i = %c0 to %c300 step %c1 iter_args(%best = %start, %at = %c0) -> (f32, index) {
    %x = memref.load %data[%i] : memref<300xf32>
    %is_lower = arith.cmpf olt, %x, %best : f32
    %next_best = arith.select %is_lower, %x, %best : f32
    %next_at = arith.select %is_lower, %i, %at : index
    scf.yield %next_best, %next_at : f32, index
  }
  return %found#0, %found#1 : f32, index
}

// The store happens only where an element is the wanted one, so the probe looks for that.
func.func @last_place(%data: memref<300xi32>, %wanted: i32, %place: memref<index>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c300 = arith.constant 300 : index
  scf.for %i = %c0 to %c300 step %c1 {
    %x = memref.load %data[%i] : memref<300xi32>
    %is_wanted = arith.cmpi eq, %x, %wanted : i32
    scf.if %is_wanted {
      memref.store %i, %place[] : memref<index>
    }
  }
  return
}
