//! What leaves the program: printing, and calls of the functions that it only declares.

use std::rc::Rc;

use spirula_backend::report::{Printed, printf};
use spirula_dialects::eval::Number;
use spirula_dialects::gpu;
use spirula_dialects::rt;
use spirula_dialects::shapes::{self, Part};
use spirula_dialects::vector::{self, Punctuation};
use spirula_ir::prelude::*;

use super::datum::{Datum, Scalar};
use super::machine::Machine;
use super::races::AccessKind;
use super::steps::Handler;
use super::views::View;
use crate::data::{HostValue, Kind, RawMemRef};
use crate::runtime::host;

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    match kind {
        vector::Print::KIND => Some(print),
        gpu::Printf::KIND => Some(|machine, op| {
            let format = String::from_utf8_lossy(machine.m.bytes(gpu::Printf(op).format(machine.m)));
            machine.printf(op, &format, machine.m.operands(op))
        }),
        _ => None,
    }
}

impl Machine<'_> {
    /// A lane of `value`, as an argument of `printf`.
    fn printed(&self, op: Op, value: Value, lane: Scalar) -> Result<Printed> {
        let bits = self.defined(op, lane, "the output")?;
        Ok(match self.number(op, value)? {
            Number::Int(width) => Printed::Int { bits, width: width.max(1) },
            Number::Float(format) => Printed::Float(format.to_f64(bits)),
        })
    }

    fn emit(&mut self, op: Op, text: &[u8]) -> Result<()> {
        self.environment.print(text).map_err(|error| self.fault(op, error.message()))
    }

    pub(super) fn printf(&mut self, op: Op, format: &str, arguments: &[Value]) -> Result<()> {
        let arguments = arguments.iter().map(|&argument| self.printed(op, argument, self.get(argument).scalar()));
        let mut text = String::new();
        printf(&mut text, format, &arguments.collect::<Result<Vec<_>>>()?);
        self.emit(op, text.as_bytes())
    }

    /// Has `op` call a function that has no body.
    pub(super) fn call_host(&mut self, op: Op, declaration: Op, arguments: &[Datum]) -> Result<()> {
        let m = self.m;
        ensure!(m, op, self.grid.is_none() && op != declaration, "calls a function that has no body");
        let function = match self.host_functions.get(&declaration) {
            Some(function) => function.clone(),
            None if self.options.symbols.defines_in_c(m, declaration) => {
                return Err(m
                    .op_error(op, "calls a C function, which the interpreter cannot")
                    .help("use the cpu device"));
            }
            None => Rc::new(host::resolve(m, declaration, self.options)?),
        };
        self.host_functions.insert(declaration, function.clone());

        // Once buffers are flat, the other parts of a memref are arguments of their own.
        let is_flat = m.attr(declaration, rt::SIGNATURE).is_some();
        let mut words = Vec::new();
        for (argument, &ty) in arguments.iter().zip(&m.signature(declaration).inputs) {
            match argument {
                Datum::MemRef(view) => {
                    self.hand_over(op, view, function.writes(), is_flat)?;
                    words.extend(
                        shapes::parts(m, ty)
                            .into_iter()
                            .take(if is_flat { 1 } else { usize::MAX })
                            .map(|part| view.word(part)),
                    );
                }
                other => {
                    let bits = self.defined(op, other.scalar(), "a function of the host")?;
                    words.extend(
                        [bits as u64, (bits >> 64) as u64]
                            .into_iter()
                            .take(m.bit_width(ty).unwrap_or(1).div_ceil(64) as usize),
                    );
                }
            }
        }
        let is_whole = function.signature().inputs.iter().map(Kind::word_count).sum::<usize>() == words.len();
        let values = is_whole.then(|| function.signature().decode_arguments(&words));
        let values = values
            .filter(|values| values.iter().filter_map(HostValue::as_memref).all(|memref| is_passed(memref, arguments)));
        let values =
            values.ok_or_else(|| m.op_error(op, "passes what its function's first signature does not describe"))?;
        // SAFETY: the values follow the signature, and each buffer lies in a live allocation of ours.
        let results = unsafe { function.call(&values, &mut self.environment) }.map_err(|error| error.at(m.loc(op)))?;
        self.set_all(m.results(op), results.into_iter().map(|bits| Scalar::new(bits).into()));
        Ok(())
    }

    /// Checks a memref that a function of the host gets, which either `writes` it or reads all of it.
    pub(super) fn hand_over(&self, op: Op, view: &View, writes: bool, is_flat: bool) -> Result<()> {
        for position in view.positions() {
            if writes {
                self.access(op, view, position, (AccessKind::Write, None), |contents, _, units| {
                    contents.assume_written(units)
                })?;
            } else if is_flat || view.element.scalars > 1 {
                // Not all of it need be elements.
                self.read(op, view, position, AccessKind::Read)?;
            } else {
                self.defined(op, self.load(op, view, position)?, "a function of the host")?;
            }
        }
        Ok(())
    }
}

/// Whether the buffer of `memref` lies in that of an argument. A flat call states its length by itself.
fn is_passed(memref: &RawMemRef, arguments: &[Datum]) -> bool {
    arguments.iter().any(|argument| {
        matches!(argument, Datum::MemRef(view) if view.word(Part::Buffer) == memref.address as u64
            && view.allocation.contents.borrow().is_ok()
            && memref.bytes <= view.length() as usize * view.element.scalar_bytes)
    })
}

/// Writes `lanes`, a vector of `shape`, with parentheses around each row.
fn write_rows(text: &mut String, format: &str, shape: &[i64], lanes: &[Printed]) {
    let Some((&rows, inner)) = shape.split_first() else { return printf(text, format, lanes) };
    for (number, row) in lanes.chunks(lanes.len() / rows as usize).enumerate() {
        text.push_str(if number == 0 { Punctuation::Open } else { Punctuation::Comma }.text());
        write_rows(text, format, inner, row);
    }
    text.push_str(Punctuation::Close.text());
}

fn print(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, print) = (machine.m, vector::Print(op));
    if let Some(literal) = print.string_literal(m) {
        return machine.emit(op, m.bytes(literal));
    }
    let mut text = String::new();
    if let Some(source) = print.source(m) {
        let (ty, lanes) = (m.ty(source), machine.get(source).lanes());
        let lanes: Vec<_> = lanes.iter().map(|&lane| machine.printed(op, source, lane)).collect::<Result<_>>()?;
        let format = match m.element_type(ty) {
            lane if m.is_float(lane) => "%g",
            lane if matches!(lane, Type::INDEX | Type::I1) || m.signedness(lane) == Some(Signedness::Unsigned) => "%u",
            _ => "%d",
        };
        let shape = m.shape(ty).map_or(&[][..], |shape| if shape.is_empty() { &[1] } else { shape });
        write_rows(&mut text, format, shape, &lanes);
    }
    machine.emit(op, (text + print.punctuation(m).text()).as_bytes())
}
