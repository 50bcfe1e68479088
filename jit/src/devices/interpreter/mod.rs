//! The `interpreter` device: runs a program op by op, host code and kernels alike, before lowering or after any pass.
//!
//! It is the reference that the other devices are tested against, so it shares none of their lowering. It also finds
//! what they cannot: data races, barriers that not all threads reach, reads of uninitialized memory, uses after free,
//! double frees, and poison that reaches a branch, an address or the output.

mod accesses;
mod addresses;
mod affine;
mod allocation;
mod binaries;
mod casts;
mod collectives;
mod control;
mod datum;
mod device;
mod elementwise;
mod emitc;
mod host;
mod jumps;
mod kernels;
mod loops;
mod machine;
mod memrefs;
mod parallel;
mod races;
mod specialized;
mod spirv;
mod steps;
mod thread;
mod vector_accesses;
mod vectors;
mod views;

use spirula_ir::{Diagnostic, Module, Op, Result};
use spirula_lowering::from_spirv;

pub use self::device::Interpreter;
use self::machine::Machine;
use crate::runtime::{HostRun, Options};

/// Calls `entry`, a function of a verified module that takes no arguments.
fn run(mut m: Module, entry: Op, options: &Options) -> crate::Result<HostRun> {
    raise(&mut m);
    let mut machine = Machine::new(&m, options);
    let results =
        call(&mut machine, entry).map_err(|error| machine.binary_error.take().unwrap_or_else(|| m.report(error)));
    let flushed = machine.environment.flush();
    Ok(HostRun { results: results?, kernel_time: flushed.map(|()| machine.kernel_time)? })
}

/// Turns the `spirv` ops that compute into ones that have an evaluator.
fn raise(m: &mut Module) {
    let root = m.root();
    from_spirv::raise_loose_computations(m, root);
}

fn call(machine: &mut Machine, entry: Op) -> Result<Vec<u128>> {
    machine.call(entry, entry, &[])?;
    machine.run()?;
    let results = std::mem::take(&mut machine.handed_out);
    let results = results.iter().map(|result| machine.defined(entry, result.scalar(), "the program's result"));
    let results = results.collect::<Result<Vec<_>>>()?;
    // The `main` of C++ gives an exit status, which is not printed.
    if !machine.m.is::<spirula_dialects::emitc::Func>(entry) || machine.m.symbol_text(entry) != "main" {
        return Ok(results);
    }
    match results[..] {
        [status] if status != 0 => {
            Err(Diagnostic::error(machine.m.loc(entry), format!("the exit status is {}", status as i32)))
        }
        _ => Ok(Vec::new()),
    }
}
