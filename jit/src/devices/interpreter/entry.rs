//! Calls from Rust into a program whose host code is interpreted too.

use std::rc::Rc;

use spirula_dialects::{emitc, shapes};
use spirula_ir::prelude::*;
use spirula_ir::{Error, ErrorKind};

use super::accesses::lane_offsets;
use super::allocation::Allocation;
use super::datum::{Datum, Scalar};
use super::machine::Machine;
use super::views::{Element, View};
use crate::data::{self, Argument, Block, Frame, Kind, Lent, Signature, join_overlapping};
use crate::runtime::{HostProgram, HostRun, Options};

/// A function of a verified module. Each call starts with fresh globals.
pub(super) struct Interpreted {
    pub module: Module,
    pub entry: Op,
    pub signature: Signature,
    pub options: Options,
}

impl HostProgram for Interpreted {
    fn call(&self, mut arguments: Vec<Argument>) -> crate::Result<HostRun> {
        let m = &self.module;
        // Nothing tells beforehand what the program writes, so it works on copies of what it must not.
        // SAFETY: they are kept to the end.
        let copies = arguments.iter_mut().map(|argument| unsafe { argument.copy_if_read_only() });
        let copies = copies.collect::<crate::Result<Vec<_>>>()?;
        let frame = Frame::of(arguments, &self.signature, m.symbol_text(self.entry), |_| false)?;
        if !frame.resident.is_empty() {
            return Err(ErrorKind::InvalidArgument.error("the interpreter cannot reach a buffer of another device"));
        }
        let run = self.options.interruptions.watch(|cancel| {
            let mut machine = Machine::new(m, &self.options, cancel);
            let results = self.run(&mut machine, &frame);
            let results = machine.conclude(results);
            let results = results.map_err(|error| machine.binary_error.take().unwrap_or_else(|| m.report(error)));
            let flushed = machine.environment.flush();
            let results = results.map_err(|error| error.or_kind(ErrorKind::Fault))?;
            flushed.map(|()| HostRun { results, kernel_time: machine.kernel_time })
        })?;
        // SAFETY: the argument is still borrowed, and its copy is live.
        let differs = |it: &data::ReadOnlyCopy| unsafe {
            Block::shared_bytes_at(it.original.clone()) != Block::shared_bytes_at(it.copy.addresses())
        };
        match copies.iter().position(|copy| copy.as_ref().is_some_and(differs)) {
            Some(written) => Err(m.report(data::read_only(written, m.loc(self.entry)))),
            None => Ok(run),
        }
    }
}

impl Interpreted {
    fn run(&self, machine: &mut Machine, frame: &Frame) -> Result<Vec<data::Value>> {
        let (m, entry) = (machine.m, self.entry);
        let mut arguments = self.arguments(frame)?;
        for (argument, &ty) in arguments.iter_mut().zip(&m.signature(entry).inputs) {
            // The last op that uses a tensor may overwrite it, so that must not be the caller's memory.
            if let (Datum::MemRef(view), true) = (argument, m.is_tensor(ty)) {
                *view = machine.copied(entry, view)?;
            }
        }
        machine.call(entry, entry, &arguments)?;
        machine.run()?;
        let results = std::mem::take(&mut machine.handed_out);
        let typed = self.signature.results.iter().zip(&m.signature(entry).results).zip(&results);
        let results = typed.map(|((kind, &ty), result)| self.result(machine, kind, ty, result));
        let results = results.collect::<Result<Vec<_>>>()?;
        // The `main` of C++ gives an exit status, which is no result.
        if !m.is::<emitc::Func>(entry) || m.symbol_text(entry) != "main" {
            return Ok(results);
        }
        match results.first().and_then(data::Value::bits) {
            None | Some(0) => Ok(Vec::new()),
            Some(status) => Err(Diagnostic::error(m.loc(entry), format!("the exit status is {}", status as i32))),
        }
    }

    fn arguments(&self, frame: &Frame) -> Result<Vec<Datum>> {
        let (m, mut words) = (&self.module, &frame.words[..]);
        let unit = self.signature.inputs.iter().map(|kind| kind.element().scalar.bytes() as usize).min().unwrap_or(1);
        // SAFETY: the frame borrows its memory for the whole call, and all of that is writable.
        let lend = |addresses| Rc::new(unsafe { Allocation::lent(self.entry, addresses, unit) });
        let lent: Vec<_> = join_overlapping(frame.borrowed.iter().cloned()).into_iter().map(lend).collect();
        let argument = |(kind, &ty): (&Kind, &Type)| match kind {
            Kind::Value(value) => {
                let own = words.split_off(..kind.word_count()).expect("the frame holds them");
                Ok(Datum::of_words(m, ty, value.scalar, own))
            }
            Kind::MemRef(memref) => {
                let memref = memref.take(&mut words);
                let allocation = lent[lent.partition_point(|it| it.address <= memref.address) - 1].clone();
                let (base, element) = (memref.address - allocation.address, Element::of(m, self.entry, ty)?);
                let data::Layout { offset, sizes, strides } = memref.layout;
                Ok(View { allocation, base, element, offset, sizes, strides }.into())
            }
        };
        self.signature.inputs.iter().zip(&m.signature(self.entry).inputs).map(argument).collect()
    }

    fn result(&self, machine: &Machine, kind: &Kind, ty: Type, result: &Datum) -> Result<data::Value> {
        const PURPOSE: &str = "the program's result";
        let (m, entry) = (machine.m, self.entry);
        let placed = |error: Error| error.at(m.loc(entry));
        match (kind, result) {
            (Kind::MemRef(memref), Datum::MemRef(view)) if m.is_memref(ty) || m.is_tensor(ty) => {
                machine.hand_over(entry, view, false, false)?;
                let words: Vec<u64> = shapes::parts(m, ty).into_iter().map(|part| view.word(part)).collect();
                let memref = memref.take(&mut &words[..]);
                // SAFETY: `hand_over` has just read each element, so the allocation is live.
                unsafe { Lent::new(&memref) }.and_then(data::Value::copy_of).map_err(placed)
            }
            (Kind::MemRef(_), _) => Err(m.op_error(entry, "gives a result that the interpreter cannot hand over")),
            (&Kind::Value(value), _) => {
                let mut words = vec![0; kind.word_count().max(2)];
                let (bytes, size) = (bytemuck::cast_slice_mut::<u64, u8>(&mut words), value.scalar.bytes() as usize);
                for (&offset, &lane) in lane_offsets(m, ty).iter().zip(result.lanes()) {
                    let bits = machine.defined(entry, lane, PURPOSE)?.to_le_bytes();
                    bytes[offset as usize * size..][..size].copy_from_slice(&bits[..size]);
                }
                data::Value::of_words(value, &words).map_err(placed)
            }
        }
    }
}

impl Datum {
    /// The number or vector of type `ty` that lies in `words` as it would in memory.
    pub(super) fn of_words(m: &Module, ty: Type, scalar: spirula_dialects::abi::ScalarType, words: &[u64]) -> Datum {
        let (bytes, size) = (bytemuck::cast_slice::<u64, u8>(words), scalar.bytes() as usize);
        let mask = spirula_dialects::eval::mask(scalar.bits(64));
        let lane =
            |offset: i64| Scalar::new(spirula_ir::little_endian(&bytes[offset as usize * size..][..size]) & mask);
        let lanes: Rc<[Scalar]> = lane_offsets(m, ty).into_iter().map(lane).collect();
        if m.is_scalar(ty) { lanes[0].into() } else { Datum::Vector(lanes) }
    }
}
