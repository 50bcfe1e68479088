//! Who frees a memref that crosses to or from C.

#![allow(unsafe_code, reason = "C functions are opt-in")]

use spirula::{Array, Engine, Options, Symbols};

unsafe extern "C" {
    fn malloc(bytes: usize) -> *mut i32;
    fn free(pointer: *mut i32);
}

#[repr(C)]
struct Descriptor {
    allocated: *mut i32,
    aligned: *mut i32,
    offset: isize,
    size: isize,
    stride: isize,
}

/// Frees a memref, and returns a new one whose first element is twice as large.
unsafe extern "C" fn replace(new: *mut Descriptor, old: &Descriptor) {
    // SAFETY: the program passes a live memref of one element, which it does not use again.
    unsafe {
        let allocated = malloc(64);
        allocated.add(4).write(2 * *old.aligned);
        free(old.allocated);
        new.write(Descriptor { allocated, aligned: allocated.add(4), offset: 0, size: 1, stride: 1 });
    }
}

unsafe extern "C" fn increment(it: &Descriptor) {
    // SAFETY: the program passes a live memref of one element.
    unsafe { *it.aligned += 1 }
}

const PROGRAM: &str = "
func.func private @replace(memref<1xi32>) -> memref<1xi32> attributes {llvm.emit_c_interface}
func.func private @increment(memref<1xi32>) attributes {llvm.emit_c_interface}
func.func @filled(%value: i32) -> memref<1xi32> {
  %zero = arith.constant 0 : index
  %buffer = memref.alloc() : memref<1xi32>
  memref.store %value, %buffer[%zero] : memref<1xi32>
  call @increment(%buffer) : (memref<1xi32>) -> ()
  return %buffer : memref<1xi32>
}
func.func @passed_around(%value: i32, %frees_twice: i1) -> i32 {
  %zero = arith.constant 0 : index
  %ours = call @filled(%value) : (i32) -> memref<1xi32>
  %theirs = call @replace(%ours) : (memref<1xi32>) -> memref<1xi32>
  %last = call @replace(%theirs) : (memref<1xi32>) -> memref<1xi32>
  %result = memref.load %last[%zero] : memref<1xi32>
  memref.dealloc %last : memref<1xi32>
  scf.if %frees_twice {
    memref.dealloc %last : memref<1xi32>
  }
  return %result : i32
}";

#[test]
fn either_side_frees_what_the_other_made_but_only_once() {
    let mut symbols = Symbols::new();
    // SAFETY: both fit their declarations, and the program uses nothing that they free.
    unsafe {
        symbols.define_c("_mlir_ciface_replace", replace as _).define_c("_mlir_ciface_increment", increment as _)
    };
    let engine = Engine::new(spirula::parse(PROGRAM).unwrap(), &Options::new().symbols(symbols)).unwrap();
    assert_eq!(engine.function::<i32, Array<i32>>("filled").unwrap().call(4).unwrap().data, [5]);
    let passed_around = engine.function::<(i32, bool), i32>("passed_around").unwrap();
    assert_eq!(passed_around.call((4, false)).unwrap(), 20);
    assert_eq!(passed_around.call((4, true)).unwrap_err().message(), "this buffer was already freed");
}

#[test]
fn narrow_arguments_fill_their_registers_as_c_expects() {
    extern "C" fn whole(register: i32) -> i32 {
        register
    }
    /// Gets and gives a `_Float16`, which Rust lacks, in the low half of a float register.
    extern "C" fn negated(register: f32) -> f32 {
        f32::from_bits(register.to_bits() ^ 0xABCD_8000)
    }
    let text = "
    func.func private @signed(i8) -> i32
    func.func private @unsigned(i8 {llvm.zeroext}) -> i32
    func.func private @negated(f16) -> f16
    func.func @all(%byte: i8, %half: f16) -> (i32, i32, f16) {
      %signed = call @signed(%byte) : (i8) -> i32
      %unsigned = call @unsigned(%byte) : (i8) -> i32
      %negated = call @negated(%half) : (f16) -> f16
      return %signed, %unsigned, %negated : i32, i32, f16
    }";
    let mut symbols = Symbols::new();
    // SAFETY: each reads only the register that its argument is in.
    unsafe {
        symbols.define_c("signed", whole as _).define_c("unsigned", whole as _).define_c("negated", negated as _)
    };
    let engine = Engine::new(spirula::parse(text).unwrap(), &Options::new().symbols(symbols)).unwrap();
    let all = engine.function::<(u8, u16), (i32, i32, u16)>("all").unwrap();
    assert_eq!(all.call((200, 0x3E00)).unwrap(), (-56, 200, 0xBE00));
}
