//! The fuzzer's programs reach the selector's corners: each of these wrong choices changes what one of them prints.

use std::cell::Cell;

use iced_x86::Code::*;
use iced_x86::Mnemonic;
use spirula_fuzz::Program;
use spirula_lowering::cpu::CpuLevel;

use super::super::machine::{Arg, Function, Instruction};
use super::{has, parse};
use crate::{Captured, Options, Runner};

type Mistake = fn(&mut Instruction);

thread_local! {
    static MISTAKE: Cell<Option<Mistake>> = const { Cell::new(None) };
}

/// Makes this thread's mistake, if it has one, in every selected instruction.
pub(in crate::codegen::x86) fn plant(function: &mut Function) {
    let steps = function.blocks.iter_mut().flat_map(|block| &mut block.steps);
    if let Some(mistake) = MISTAKE.get() {
        steps.flat_map(|step| &mut step.instructions).for_each(mistake);
    }
}

fn output(text: &str, level: CpuLevel, mistake: Option<Mistake>) -> String {
    let captured = Captured::new();
    MISTAKE.set(mistake);
    // With one thread, it is this one that compiles.
    let outcome = Runner::new(Options::new().cpu(level).threads(1).output(captured.clone())).run(parse(text));
    captured.take() + &outcome.err().map(|error| error.to_string()).unwrap_or_default()
}

fn is_caught(level: CpuLevel, mistake: Mistake) {
    let shows = |seed| {
        let text = Program::from_seed(seed).text;
        output(&text, level, Some(mistake)) != output(&text, level, None)
    };
    if has(level) {
        println!("caught at seed {}", (1..=500).find(|&seed| shows(seed)).expect("it went unnoticed"));
    }
}

/// Changes the immediate of each `mnemonic`.
fn edit_immediate(instruction: &mut Instruction, mnemonic: Mnemonic, edit: fn(i64) -> i64) {
    for arg in instruction.args.iter_mut().filter(|_| instruction.code.mnemonic() == mnemonic) {
        if let Arg::Immediate(_, value) = arg {
            *value = edit(*value);
        }
    }
}

#[test]
fn a_comparison_that_forgets_nan() {
    // Bit 3 of the predicate says what a NaN gives.
    is_caught(CpuLevel::Avx2, |it| edit_immediate(it, Mnemonic::Vcmpps, |predicate| predicate ^ 8));
}

#[test]
fn a_widening_that_loses_the_sign() {
    is_caught(CpuLevel::Avx2, |it| {
        if it.code == VEX_Vpmovsxwd_ymm_xmmm128 {
            it.code = VEX_Vpmovzxwd_ymm_xmmm128;
        }
    });
}

#[test]
fn a_shuffle_with_two_lanes_swapped() {
    is_caught(CpuLevel::Avx2, |it| edit_immediate(it, Mnemonic::Vpshufd, |picks| picks ^ 0b0101));
}

#[test]
fn an_unsigned_maximum_for_a_signed_one() {
    is_caught(CpuLevel::Avx512, |it| {
        if it.code == EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32 {
            it.code = EVEX_Vpmaxud_zmm_k1z_zmm_zmmm512b32;
        }
    });
}

#[test]
fn a_blend_that_zeroes_the_other_lanes() {
    is_caught(CpuLevel::Avx512, |it| {
        for arg in it.args.iter_mut().filter(|_| it.code.mnemonic() == Mnemonic::Vpblendmd) {
            if let Arg::Mask(_, zeroes) = arg {
                *zeroes = true;
            }
        }
    });
}
