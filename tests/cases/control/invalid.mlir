// RUN: ! opt --split-input-file

func.func @f() -> i32 {
  return
}

// -----

func.func @declared()

// -----

func.func private @square(i32)
func.func @f(%x: i32) {
  call @sqare(%x) : (i32) -> ()
  return
}

// -----

func.func private @square(i32)
func.func @f(%x: f32) {
  call @square(%x) : (f32) -> ()
  return
}

// -----

func.func @f() {
  %g = constant @f : (i32) -> ()
  return
}

// -----

func.func @f(%c: i1) {
  cf.cond_br %c weights([0, 0]), ^a, ^a
^a:
  return
}

// -----

func.func @f(%x: i32) {
  "cf.switch"(%x)[^a, ^a] <{case_operand_segments = array<i32: 0>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (i32) -> ()
^a:
  return
}

// -----

func.func @f(%c: i1, %x: i32) {
  %y = scf.if %c -> i32 {
    scf.yield %x : i32
  }
  return
}

// -----

func.func @f(%n: index, %x: i32) {
  %y = scf.for %i = %n to %n step %n iter_args(%a = %x) -> i32 {
    scf.yield %i : index
  }
  return
}

// -----

func.func @f() {
  scf.while : () -> () {
    scf.yield
  } do {
    scf.yield
  }
  return
}

// -----

func.func @f(%n: index) {
  scf.index_switch %n
  case 1 { scf.yield }
  case 1 { scf.yield }
  default { }
  return
}

// -----

func.func @f(%n: index) {
  %zero = arith.constant 0 : index
  scf.parallel (%i) = (%n) to (%n) step (%zero) {
  }
  return
}

// -----

func.func @f() {
  scf.forall (%i, %j) in (2, 2) {
  } {mapping = [#gpu.thread<x>]}
  return
}
