// RUN: opt --spirv-scale-divisors

func.func @scaled(%x: f32, %y: f32) -> (f32, f32) {
  %quotient = arith.divf %x, %y : f32
  %angle = math.atan2 %x, %y : f32
  return %quotient, %angle : f32, f32
}

// A root and a count are never that large.
func.func @bounded(%x: f32, %count: i32) -> (f32, f32) {
  %epsilon = arith.constant 1.0e-6 : f32
  %root = math.sqrt %x : f32
  %padded = arith.addf %root, %epsilon : f32
  %normalized = arith.divf %x, %padded : f32
  %many = arith.sitofp %count : i32 to f32
  %mean = arith.divf %x, %many : f32
  return %normalized, %mean : f32, f32
}

// A small divisor, a quotient that would be subnormal anyway, and a division that may be approximated.
func.func @left_alone(%x: f32) -> (f32, f32, f32) {
  %one = arith.constant 1.0 : f32
  %three = arith.constant 3.0 : f32
  %third = arith.divf %x, %three : f32
  %inverse = arith.divf %one, %x : f32
  %fast = arith.divf %three, %x fastmath<arcp> : f32
  return %third, %inverse, %fast : f32, f32, f32
}
