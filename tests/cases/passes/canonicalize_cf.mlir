// RUN: opt --canonicalize=test-convergence

func.func private @use(i32)

func.func @chain(%x: i32) {
  %f = constant @use : (i32) -> ()
  %false = arith.constant false
  cf.cond_br %false, ^never, ^first(%x : i32)
^second(%z: i32):
  call_indirect %f(%z) : (i32) -> ()
  return
^first(%y: i32):
  cf.br ^second(%y : i32)
^never:
  call @use(%x) : (i32) -> ()
  return
}

func.func @either_way(%c: i1, %x: i32, %y: i32) -> i32 {
  cf.cond_br %c, ^pass, ^join(%y : i32)
^pass:
  cf.br ^join(%x : i32)
^join(%z: i32):
  return %z : i32
}

func.func @switch_twice(%key: i32) {
  cf.switch %key : i32, [default: ^end, 1: ^again, 2: ^end]
^again:
  cf.switch %key : i32, [default: ^end, 1: ^work]
^work:
  call @use(%key) : (i32) -> ()
  cf.br ^end
^end:
  return
}

// The sum feeds only itself.
func.func @dead_cycle(%c: i1, %x: i32) {
  cf.br ^loop(%x : i32)
^loop(%sum: i32):
  %next = arith.addi %sum, %x : i32
  call @use(%x) : (i32) -> ()
  cf.cond_br %c, ^loop(%next : i32), ^end
^end:
  return
}

func.func @cycle_of_empty_blocks(%c: i1) {
  cf.cond_br %c, ^a, ^b
^a:
  cf.br ^b
^b:
  cf.br ^a
}
