// RUN: opt --reconcile-unrealized-casts

func.func @f(%x: i64) -> (i64, i32) {
  %pair:2 = builtin.unrealized_conversion_cast %x : i64 to i32, i32
  %index = builtin.unrealized_conversion_cast %pair#0, %pair#1 : i32, i32 to index
  %back = builtin.unrealized_conversion_cast %index : index to i64
  return %back, %pair#0 : i64, i32
}
