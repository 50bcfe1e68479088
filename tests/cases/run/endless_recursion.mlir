// RUN: ! run

func.func @main() {
  %self = func.constant @main : () -> ()
  call_indirect %self() : () -> ()
  vector.print str "unreached"
  return
}
