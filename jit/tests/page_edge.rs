//! No wide or masked access touches memory outside its buffer, even where the next page is not mapped.

#![cfg(all(unix, feature = "codegen"))]
#![allow(unsafe_code, reason = "it maps pages")]

use spirula_ir::{Module, ParseOptions};
use spirula_jit::{CpuLevel, Engine, Options, cpu_level};

const BYTES: usize = 1 << 16;

/// Bytes between two pages that may not be touched. They are never unmapped.
fn fenced() -> &'static mut [u8] {
    // SAFETY: the slice covers the part of a new mapping that was made accessible.
    unsafe {
        let all =
            libc::mmap(std::ptr::null_mut(), 3 * BYTES, libc::PROT_NONE, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0);
        let middle = all.byte_add(BYTES);
        assert_eq!(libc::mprotect(middle, BYTES, libc::PROT_READ | libc::PROT_WRITE), 0);
        std::slice::from_raw_parts_mut(middle.cast(), BYTES)
    }
}

/// `to[i] = from[stride * i] + from[stride * i + width - 1]`, and the same where the first is odd.
fn program(element: &str, stride: usize, width: usize) -> String {
    let memref = format!("memref<?x{element}>");
    let each = |store: &str| {
        format!(
            "scf.parallel (%i) = (%c0) to (%n) step (%c1) {{
               %first = arith.muli %i, %stride : index
               %last = arith.addi %first, %further : index
               %x = memref.load %from[%first] : {memref}
               %is_odd = arith.trunci %x : {element} to i1
               scf.if {store} {{
                 %y = memref.load %from[%last] : {memref}
                 %sum = arith.addi %x, %y : {element}
                 memref.store %sum, %to[%i] : {memref}
               }}
             }}"
        )
    };
    format!(
        "func.func @run(%from: {memref}, %to: {memref}) {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %true = arith.constant true
           %stride = arith.constant {stride} : index
           %further = arith.constant {} : index
           %n = memref.dim %to, %c0 : {memref}
           {} {} return
         }}",
        width - 1,
        each("%true"),
        each("%is_odd")
    )
}

macro_rules! stays_inside {
    ($name:ident, $element:ty) => {
        #[test]
        fn $name() {
            let [from, to]: [&mut [$element]; 2] = [fenced(), fenced()].map(bytemuck::cast_slice_mut);
            from.iter_mut().zip(0..).for_each(|(element, number)| *element = (number % 61) as $element);
            for level in CpuLevel::NAMED.map(|it| it.1) {
                if level > cpu_level() {
                    eprintln!("skipped: this processor does not have {level}");
                    continue;
                }
                for (stride, width) in [(1, 1), (2, 1), (3, 2), (4, 3), (40, 4)] {
                    let text = program(stringify!($element), stride, width);
                    let module =
                        Module::parse(text.as_str(), spirula_dialects::registry(), ParseOptions::default()).unwrap();
                    let engine = Engine::new(module, &Options::new().cpu(level).threads(1)).unwrap();
                    let run = engine.function::<(&[$element], &mut [$element]), ()>("run").unwrap();
                    for (count, at_end) in (1..140).flat_map(|count| [(count, false), (count, true)]) {
                        let start = |all: usize, length: usize| if at_end { all - length } else { 0 };
                        let (length, all) = ((count - 1) * stride + width, to.len());
                        let (from, to) = (&from[start(all, length)..][..length], &mut to[start(all, count)..][..count]);
                        run.call((from, to)).unwrap();
                        let sums = (0..count).map(|i| from[stride * i] + from[stride * i + width - 1]);
                        assert!(sums.eq(to.iter().copied()), "{level}, stride {stride}, {count} elements");
                    }
                }
            }
        }
    };
}

stays_inside!(bytes, i8);
stays_inside!(words, i16);
stays_inside!(double_words, i32);
stays_inside!(quad_words, i64);
