//! The calling convention of Windows, tried on any system.

#![allow(unsafe_code, reason = "it calls machine code")]

use std::arch::asm;

use spirula_lowering::cpu::CpuLevel;
use spirula_lowering::pipeline::host;

use super::super::{Convention, Isa, compile_for};
use super::{has, parse};
use crate::Options;
use crate::codegen::link::Image;
use crate::codegen::{Request, Unit, cranelift, survey};

/// More values of each kind than there are registers.
const VALUES: usize = 20;
const TRIPS: usize = 1000;

/// A loop that carries integers and floats, and adds to each the next of its kind.
fn program() -> String {
    let list = |each: &dyn Fn(usize, &str) -> String, separator| {
        let all = (0..2 * VALUES).map(|n| each(n, if n < VALUES { "i64" } else { "f64" }));
        all.collect::<Vec<_>>().join(separator)
    };
    let types = list(&|_, ty| ty.into(), ", ");
    let sum = |n, ty: &str| format!("%sum{n} = arith.add{} %x{n}, %x{} : {ty}", &ty[..1], next(n));
    format!(
        "func.func @leaf({}) -> ({types}) {{
           %c0 = arith.constant 0 : index
           %c1 = arith.constant 1 : index
           %trips = arith.constant {TRIPS} : index
           %last:{} = scf.for %i = %c0 to %trips step %c1 iter_args({}) -> ({types}) {{
             {}
             scf.yield {} : {types}
           }}
           return {} : {types}
         }}",
        list(&|n, ty| format!("%first{n}: {ty}"), ", "),
        2 * VALUES,
        list(&|n, _| format!("%x{n} = %first{n}"), ", "),
        list(&sum, "\n"),
        list(&|n, _| format!("%sum{n}"), ", "),
        list(&|n, _| format!("%last#{n}"), ", "),
    )
}

fn next(n: usize) -> usize {
    n / VALUES * VALUES + (n + 1) % VALUES
}

fn compiled(level: CpuLevel) -> (Image, *const u8) {
    let (mut m, options) = (parse(&program()), Options::new().cpu(level));
    let root = m.root();
    host::lower(&mut m, root, &options.for_lowering()).unwrap();
    let leaf = m.ops(m.body(root)).next().unwrap();
    let request = Request { entries: &[leaf], runs_once: false, launcher: None, options: &options };
    let unit = Unit { m: &m, plan: &survey::survey(&m, &request).unwrap().0, options: &options };
    let code = compile_for(Isa { convention: Convention::Windows, ..Isa::of(level) }, unit, 0, leaf).unwrap();
    let (image, addresses) = Image::link(cranelift::host_isa().unwrap(), &[code.object], &[0]).unwrap();
    (image, addresses[0])
}

fn levels() -> impl Iterator<Item = CpuLevel> {
    [CpuLevel::Avx2, CpuLevel::Avx512].into_iter().filter(|&level| has(level))
}

#[test]
fn a_leaf_is_a_win64_function() {
    let first: [u64; 2 * VALUES] = std::array::from_fn(|n| if n < VALUES { n as u64 } else { (n as f64).to_bits() });
    let add =
        |n, x: u64, y| if n < VALUES { x.wrapping_add(y) } else { (f64::from_bits(x) + f64::from_bits(y)).to_bits() };
    let last = (0..TRIPS).fold(first, |x, _| std::array::from_fn(|n| add(n, x[n], x[next(n)])));
    for level in levels() {
        let ((_image, address), mut words) = (compiled(level), first);
        // SAFETY: a leaf has this signature, and one that cannot fail or be cancelled does not read its context.
        let leaf: extern "win64" fn(usize, *mut u64) -> u64 = unsafe { std::mem::transmute(address) };
        assert_eq!((leaf(0, words.as_mut_ptr()), words), (0, last));
    }
}

#[test]
fn a_leaf_gives_back_the_registers_that_windows_keeps() {
    for level in levels() {
        let ((_image, address), mut words) = (compiled(level), [1u64; 2 * VALUES]);
        let before = ([7u64; 8], [[7u64; 2]; 10]);
        let (mut ints, mut vectors): (_, [std::arch::x86_64::__m128i; 10]) = (before.0, bytemuck::cast(before.1));
        // SAFETY: as above. The block restores the two registers that cannot be operands.
        unsafe {
            asm!(
                "push rbx", "push rbp", "mov rbx, r8", "mov rbp, r9", "sub rsp, 32",
                "call rax",
                "add rsp, 32", "mov r8, rbx", "mov r9, rbp", "pop rbp", "pop rbx",
                in("rax") address, in("rcx") 0, in("rdx") words.as_mut_ptr(),
                inout("r8") ints[0], inout("r9") ints[1], inout("rsi") ints[2], inout("rdi") ints[3],
                inout("r12") ints[4], inout("r13") ints[5], inout("r14") ints[6], inout("r15") ints[7],
                inout("xmm6") vectors[0], inout("xmm7") vectors[1], inout("xmm8") vectors[2],
                inout("xmm9") vectors[3], inout("xmm10") vectors[4], inout("xmm11") vectors[5],
                inout("xmm12") vectors[6], inout("xmm13") vectors[7], inout("xmm14") vectors[8],
                inout("xmm15") vectors[9],
                clobber_abi("sysv64"),
            );
        }
        assert_eq!((ints, bytemuck::cast(vectors)), before);
    }
}
