// RUN: ! run --timeout 0.05
// The error names the loop that was running.
func.func @main() {
  vector.print str "started\n"
  %true = arith.constant true
  scf.while : () -> () {
    scf.condition(%true)
  } do {
    scf.yield
  }
  return
}
