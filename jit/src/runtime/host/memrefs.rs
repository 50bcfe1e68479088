//! The runner functions that work on whole memrefs.

use std::fmt::Write as _;
use std::io::{self, Write as _};

use smallvec::SmallVec;
use spirula_backend::report::{Printed, printf};
use spirula_dialects::abi::ScalarType;
use spirula_ir::Error;

use super::Environment;
use super::builtins::Invocation;
use crate::Result;
use crate::data::Lent;

/// How much text is gathered before it is passed on.
const CHUNK_BYTES: usize = 1 << 16;
/// How many differences `verifyMemRef` shows.
const SHOWN_DIFFERENCES: u128 = 10;

fn write_metadata(text: &mut String, memref: Lent) {
    let layout = &memref.layout;
    let (address, rank, offset) = (memref.address, layout.sizes.len(), layout.offset);
    _ = write!(
        text,
        "base@ = {address:#x} rank = {rank} offset = {offset} sizes = {:?} strides = {:?}",
        layout.sizes, layout.strides
    );
}

fn header(memref: Lent, is_unranked: bool) -> String {
    let mut text = String::from(if is_unranked { "Unranked Memref " } else { "Memref " });
    write_metadata(&mut text, memref);
    text
}

/// Writes a number as a C++ stream does, to which a byte is a character.
fn write_scalar(text: &mut String, ty: ScalarType, bits: u128) {
    let format = match ty {
        ScalarType::Int(8) => "%c",
        ScalarType::Index => "%u",
        ScalarType::Bool | ScalarType::Int(_) => "%d",
        ScalarType::F16 | ScalarType::Bf16 | ScalarType::F32 | ScalarType::F64 => "%g",
    };
    printf(text, format, &[Printed::of(ty, bits)]);
}

/// The bits of each scalar of an element.
fn lanes_at(memref: Lent, position: usize) -> SmallVec<[u128; 2]> {
    let element = memref.element;
    let mut bytes = SmallVec::<[u8; 16]>::from_elem(0, element.bytes as usize);
    memref.read(position, &mut bytes);
    bytes.chunks(element.scalar.bytes() as usize).take(element.lanes as usize).map(spirula_ir::little_endian).collect()
}

fn write_element(text: &mut String, memref: Lent, position: usize) {
    let (element, lanes) = (memref.element, lanes_at(memref, position));
    match lanes[..] {
        [scalar] => return write_scalar(text, element.scalar, scalar),
        [real, imaginary] => {
            for (before, part) in [('(', real), (',', imaginary)] {
                text.push(before);
                write_scalar(text, element.scalar, part);
            }
            return text.push(')');
        }
        _ => {}
    }
    // The only function for vector elements is the one for 4 by 4.
    let last_row = (lanes.len() - 1) / 4;
    for (row, lanes) in lanes.chunks(4).enumerate() {
        text.push_str(if row == 0 {
            "("
        } else if row == last_row {
            ",  "
        } else {
            ",   "
        });
        for (column, lane) in lanes.iter().enumerate() {
            text.push_str(if column == 0 { "(" } else { ", " });
            write_scalar(text, element.scalar, *lane);
        }
        text.push(')');
    }
    text.push(')');
}

pub(super) fn print_shape(call: &mut Invocation) -> Result<u128> {
    let text = header(call.memref(0)?, call.kinds[0].is_unranked());
    call.print(&(text + "\n"))
}

pub(super) fn print(call: &mut Invocation) -> Result<u128> {
    let memref = call.memref(0)?;
    print_memref(call.environment, memref, call.kinds[0].is_unranked()).map(|()| 0)
}

pub(crate) fn print_memref(environment: &mut Environment, memref: Lent, is_unranked: bool) -> Result<()> {
    let sizes = &memref.layout.sizes;
    let depth = sizes.len().max(1);
    let mut text = header(memref, is_unranked) + " data = \n" + &"[".repeat(depth);
    for (count, position) in memref.layout.positions().enumerate() {
        if count > 0 {
            // How many inner dimensions end here.
            let mut stride = 1;
            let ends_here = |&&size: &&i64| {
                stride *= size as usize;
                count.is_multiple_of(stride)
            };
            let ended = sizes.iter().rev().take_while(ends_here).count();
            let line_break = if ended > 0 { "\n" } else { "" };
            let (close, indent, open) = ("]".repeat(ended), " ".repeat(depth - ended), "[".repeat(ended));
            _ = write!(text, "{close}, {line_break}{indent}{open}");
        }
        write_element(&mut text, memref, position);
        if text.len() > CHUNK_BYTES {
            environment.go_on()?;
            environment.print(std::mem::take(&mut text).as_bytes())?;
        }
    }
    environment.print((text + &"]".repeat(depth) + "\n").as_bytes())
}

/// Gives the number of elements that differ, or -1 for different layouts.
pub(super) fn verify(call: &mut Invocation) -> Result<u128> {
    let (actual, expected) = (call.memref(0)?, call.memref(1)?);
    let mut report = String::new();
    let mut differences = 0;
    if actual.layout != expected.layout {
        write_metadata(&mut report, actual);
        write_metadata(&mut report, expected);
        differences = u128::MAX;
    }
    let ty = actual.element.scalar;
    for position in actual.layout.positions().take_while(|_| actual.layout == expected.layout) {
        call.environment.go_on()?;
        let mut pairs = lanes_at(actual, position).into_iter().zip(lanes_at(expected, position));
        let agrees = pairs.all(|(got, wanted)| match [got, wanted].map(|bits| Printed::of(ty, bits)) {
            [Printed::Float(got), Printed::Float(wanted)] => is_close(ty, got, wanted),
            _ => got == wanted,
        });
        if !agrees && differences < SHOWN_DIFFERENCES {
            write_element(&mut report, actual, position);
            report.push_str(" != ");
            write_element(&mut report, expected, position);
            _ = writeln!(report, " offset = {position}");
        }
        differences += u128::from(!agrees);
    }
    _ = io::stderr().write_all(report.as_bytes());
    Ok(differences)
}

fn is_close(ty: ScalarType, got: f64, wanted: f64) -> bool {
    let tolerance = match ty {
        ScalarType::F32 => 1e-6,
        ScalarType::F64 => 1e-12,
        _ => return got == wanted,
    };
    wanted.is_finite() && (got - wanted).abs() <= tolerance * wanted.abs()
}

pub(super) fn fill(call: &mut Invocation) -> Result<u128> {
    let target = call.memref(0)?;
    for position in target.layout.positions() {
        call.environment.go_on()?;
        target.set(position, call.bits(1));
    }
    Ok(0)
}

pub(super) fn copy(call: &mut Invocation) -> Result<u128> {
    let (source, target) = (call.memref(1)?, call.memref(2)?);
    if source.layout.sizes != target.layout.sizes {
        return Err(Error::new("the source and the target have different shapes"));
    }
    for (from, to) in source.layout.positions().zip(target.layout.positions()) {
        call.environment.go_on()?;
        target.set(to, source.get(from));
    }
    Ok(0)
}

/// The number of elements, of a memref that does not claim more than its buffer holds.
fn distinct_count(memref: Lent) -> Result<usize> {
    let count = memref.layout.count().filter(|&count| count <= memref.bytes / memref.element.bytes as usize);
    count.ok_or_else(|| Error::new("the elements of this memref overlap"))
}

/// Fills a memref with a random permutation of its indices.
pub(super) fn shuffle(call: &mut Invocation) -> Result<u128> {
    let target = call.memref(0)?;
    let order = call.generator(1)?.permutation(distinct_count(target)?);
    target.layout.positions().zip(order).for_each(|(position, index)| target.set(position, index.into()));
    Ok(0)
}

/// Sorts the first elements of a memref.
pub(super) fn sort(call: &mut Invocation) -> Result<u128> {
    let (count, target) = (call.bits(0) as usize, call.memref(1)?);
    let available = distinct_count(target)?;
    if count > available {
        return Err(Error::new(format!("cannot sort {count} elements of a memref that has {available}")));
    }
    let mut elements: Vec<u128> = target.layout.positions().take(count).map(|position| target.get(position)).collect();
    elements.sort_by_cached_key(|&bits| match Printed::of(target.element.scalar, bits) {
        Printed::Int { bits, width } => (bits << (128 - width)) as i128,
        // Sign and magnitude as one number with the same order.
        Printed::Float(value) => i128::from(value.abs().to_bits()) * if value.is_sign_negative() { -1 } else { 1 },
    });
    target.layout.positions().zip(elements).for_each(|(position, bits)| target.set(position, bits));
    Ok(0)
}
