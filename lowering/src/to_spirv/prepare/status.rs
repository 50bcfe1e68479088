//! Turns checks, assertions and `gpu.printf` into writes to a kernel's [`Status`] buffer.

use rustc_hash::FxHashMap;
use spirula_dialects::abi::{Event, ScalarType, Site, Status};
use spirula_dialects::arith::{ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::{self, Dimension, GpuBuild};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{cf, rt};
use spirula_ir::prelude::*;

use super::accesses::{high_word, split_words, to_bits};
use super::guards::{Quarantine, defuse_division, group, skip_unless};

fn reporting_ops(m: &Module, kernel: gpu::Func) -> Vec<Op> {
    m.find_kinds(kernel, [rt::Check::KIND, cf::Assert::KIND, gpu::Printf::KIND])
}

/// A site for each op of a kernel that has something to report, in order.
pub(super) fn sites(m: &Module, kernel: gpu::Func) -> Result<Vec<Site>> {
    let event = |op| match m.kind(op) {
        gpu::Printf::KIND => {
            let printable = |ty| {
                let known = ScalarType::of(m, ty).filter(|ty| ty.bits(64) <= 64);
                known.ok_or_else(|| m.op_error(op, format!("cannot print {}", m.show(ty))))
            };
            let arguments = m.operand_types(op).into_iter().map(printable).collect::<Result<_>>()?;
            Ok(Event::Print { format: m.str(gpu::Printf(op).format(m)).to_owned(), arguments })
        }
        cf::Assert::KIND => Ok(Event::Assertion(m.str(cf::Assert(op).msg(m)).to_owned())),
        _ => Ok(Event::Fault(rt::Check(op).fault(m))),
    };
    reporting_ops(m, kernel).into_iter().map(|op| event(op).map(|event| Site { event, loc: m.loc(op) })).collect()
}

/// Rewrites the ops of a kernel's [`sites`]. The buffer becomes its last argument.
pub(super) fn report_through_buffer(m: &mut Module, kernel: gpu::Func, status: &Status) {
    let ops = reporting_ops(m, kernel);
    let reporter = Reporter { buffer: add_buffer(m, kernel), status, numbers: ops.iter().copied().zip(1..).collect() };
    let quarantine = Quarantine::plan(m, kernel, &ops);
    for op in ops {
        if m.is_erased(op) {
            continue;
        }
        let b = &mut Builder::before(m, op);
        match b.kind(op) {
            gpu::Printf::KIND => reporter.print(b, gpu::Printf(op)),
            cf::Assert::KIND => reporter.assert(b, cf::Assert(op)),
            _ => reporter.check(b, rt::Check(op)),
        }
    }
    quarantine.into_iter().for_each(|quarantine| quarantine.apply(m));
}

fn add_buffer(m: &mut Module, kernel: gpu::Func) -> Value {
    // Any static length will do: it spares the buffer a size argument, and is gone once it is flat.
    let ty = m.memref_type(&[i32::MAX.into()], Type::I32, None, None);
    let mut inputs = m.signature(kernel).inputs.clone();
    let buffer = m.insert_argument(m.body(kernel), inputs.len(), ty, m.loc(kernel));
    inputs.push(ty);
    m.remove_attr(kernel, function::ARG_ATTRS);
    m.set_signature(kernel, &inputs, &[]);
    buffer
}

struct Reporter<'a> {
    buffer: Value,
    status: &'a Status,
    /// The number of each op's site.
    numbers: FxHashMap<Op, i64>,
}

impl Reporter<'_> {
    fn site(&self, b: &mut Builder, op: Op) -> Value {
        b.const_int(Type::I32, self.numbers[&op])
    }

    fn assert(&self, b: &mut Builder, op: cf::Assert) {
        let (failed, site) = (b.not(op.arg(b)), self.site(b, op.0));
        b.if_then(failed, |b| self.record_fault(b, site, &[]));
        b.erase(op);
    }

    /// Rewrites a check, with the others of its [`group`].
    fn check(&self, b: &mut Builder, first: rt::Check) {
        let (checks, guarded) = group(b, first);
        checks.iter().for_each(|&check| defuse_division(b, check));
        b.go_before(guarded.unwrap_or(checks[checks.len() - 1].0));
        let conditions: Values = checks.iter().map(|check| check.ok(b)).collect();
        let ok = conditions[1..].iter().fold(conditions[0], |all, &next| b.andi(all, next));
        match guarded {
            Some(op) => skip_unless(b, op, ok, |b| self.record_first_failure(b, &checks)),
            None => {
                let failed = b.not(ok);
                b.if_then(failed, |b| self.record_first_failure(b, &checks));
            }
        }
        checks.into_iter().for_each(|check| b.erase(check));
    }

    fn record_first_failure(&self, b: &mut Builder, checks: &[rt::Check]) {
        let mut record = Values::new();
        for check in checks.iter().rev() {
            b.loc = b.loc(*check);
            let (site, ok) = (self.site(b, check.0), check.ok(b));
            let mut own = check.details(b);
            own.insert(0, site);
            for (word, &later) in own.iter_mut().zip(&record) {
                *word = b.select(ok, later, *word);
            }
            own.extend(record.into_iter().skip(own.len()));
            record = own;
        }
        self.record_fault(b, record[0], &record[1..]);
    }

    fn record_fault(&self, b: &mut Builder, site: Value, details: &[Value]) {
        // The first thread to raise the word to the least site then raises it to its own. Unlike a
        // compare-exchange, that works in every version of wgpu.
        let (least_site, word) = (b.const_int(Type::I32, 1), b.const_index(Status::FAULT as i64));
        let raise = |b: &mut Builder, to| memref::AtomicRmw::build(b, to, self.buffer, &[word], AtomicRmwKind::MaxU);
        let earlier = raise(b, least_site).result(b);
        let is_first = b.with_const(CmpIPredicate::Eq, earlier, 0);
        b.if_then(is_first, |b| {
            raise(b, site);
            let thread = [Dimension::X, Dimension::Y, Dimension::Z].map(|axis| {
                let id = b.global_id(axis);
                b.index_cast(id, Type::I32)
            });
            let low: Values = details.iter().map(|&detail| self.low_word(b, detail)).collect();
            let wide = details.iter().filter(|_| self.status.has_wide_details);
            let high: Values = wide.map(|&detail| high_word(b, detail)).collect();
            for (start, words) in [(Status::DETAILS, &low[..]), (Status::THREAD, &thread), (Status::RECORDS, &high)] {
                let start = b.const_index(start as i64);
                self.store_words(b, start, words);
            }
        });
    }

    /// A detail with no room for its high word is clamped, so that an index out of bounds still looks so.
    fn low_word(&self, b: &mut Builder, mut detail: Value) -> Value {
        if !self.status.has_wide_details {
            detail = b.with_const(IntOp::MinS, detail, i32::MAX.into());
            detail = b.with_const(IntOp::MaxS, detail, i32::MIN.into());
        }
        b.index_cast(detail, Type::I32)
    }

    fn print(&self, b: &mut Builder, op: gpu::Printf) {
        let mut words = Values::from_elem(self.site(b, op.0), 1);
        for argument in op.args(b) {
            match ScalarType::of(b, b.ty(argument)).map(|ty| ty.bits(64)) {
                Some(..=32) => words.push(to_bits(b, argument, Type::I32)),
                _ => words.extend(split_words(b, argument)),
            }
        }
        let (cursor, length) = (b.const_index(Status::CURSOR as i64), b.const_int(Type::I32, words.len() as i64));
        // Claims stop once the buffer is past full, so that the cursor never wraps around. A plain load
        // would race with them.
        let nothing = b.const_zero(Type::I32);
        let claimed = memref::AtomicRmw::build(b, nothing, self.buffer, &[cursor], AtomicRmwKind::OrI).result(b);
        let may_claim = b.with_const(CmpIPredicate::Ult, claimed, 2 * Status::CAPACITY as i64);
        b.if_then(may_claim, |b| {
            let start = memref::AtomicRmw::build(b, length, self.buffer, &[cursor], AtomicRmwKind::AddI).result(b);
            let has_room = b.with_const(CmpIPredicate::Ult, start, Status::CAPACITY as i64);
            b.if_then(has_room, |b| {
                let start = b.with_const(IntOp::Add, start, self.status.first_record() as i64);
                let start = b.index_cast(start, Type::INDEX);
                self.store_words(b, start, &words);
            });
        });
        b.erase(op);
    }

    fn store_words(&self, b: &mut Builder, start: Value, words: &[Value]) {
        for (offset, &word) in (0..).zip(words) {
            let at = b.add_const(start, offset);
            b.store(word, self.buffer, &[at]);
        }
    }
}
