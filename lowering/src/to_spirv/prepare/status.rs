//! Turns checks, assertions and `gpu.printf` into writes to a kernel's [`Status`] buffer.

use spirula_dialects::abi::{EntryPoint, Event, ScalarType, Site, Status};
use spirula_dialects::arith::{ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula_dialects::eval::IntOp;
use spirula_dialects::gpu::{self, Dimension, GpuBuild};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{cf, rt};
use spirula_ir::prelude::*;

use super::accesses::{high_word, split_words, to_bits};
use super::guards::{Quarantine, defuse_division, group, skip_unless};
use crate::to_spirv::Environment;

/// Rewrites what a kernel has to report. If there is any, the buffer becomes its last argument.
pub(super) fn report_through_buffer(
    m: &mut Module,
    kernel: gpu::Func,
    entry: &mut EntryPoint,
    environment: &Environment,
) -> Result<()> {
    const REPORTING: [OpKind; 3] = [rt::Check::KIND, cf::Assert::KIND, gpu::Printf::KIND];
    if !REPORTING.iter().any(|&kind| m.may_contain(kind)) {
        return Ok(());
    }
    let ops: Vec<Op> = m.descendants(kernel).filter(|&op| REPORTING.contains(&m.kind(op))).collect();
    if ops.is_empty() {
        return Ok(());
    }
    let status = Status {
        binding: entry.free_binding(),
        sites: Vec::new(),
        workgroup_size: entry.abi.workgroup_size,
        has_wide_details: environment.has_exact_index(),
    };
    let mut reporter = Reporter { buffer: add_buffer(m, kernel), status };
    let quarantine = Quarantine::plan(m, kernel, &ops);
    for op in ops {
        if m.is_erased(op) {
            continue;
        }
        let b = &mut Builder::before(m, op);
        match b.kind(op) {
            gpu::Printf::KIND => reporter.print(b, gpu::Printf(op))?,
            cf::Assert::KIND => reporter.assert(b, cf::Assert(op)),
            _ => reporter.check(b, rt::Check(op)),
        }
    }
    quarantine.into_iter().for_each(|quarantine| quarantine.apply(m));
    entry.status = Some(reporter.status);
    Ok(())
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

struct Reporter {
    buffer: Value,
    status: Status,
}

impl Reporter {
    /// The number of a new site at the builder's location.
    fn site(&mut self, b: &mut Builder, event: Event) -> Value {
        self.status.sites.push(Site { event, loc: b.loc });
        b.const_int(Type::I32, self.status.sites.len() as i64)
    }

    fn assert(&mut self, b: &mut Builder, op: cf::Assert) {
        let (ok, message) = (op.arg(b), b.str(op.msg(b)).to_owned());
        let (failed, site) = (b.not(ok), self.site(b, Event::Assertion(message)));
        b.if_then(failed, |b| self.record_fault(b, site, &[]));
        b.erase(op);
    }

    /// Rewrites a check, with the others of its [`group`].
    fn check(&mut self, b: &mut Builder, first: rt::Check) {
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

    fn record_first_failure(&mut self, b: &mut Builder, checks: &[rt::Check]) {
        let mut record = Values::new();
        for check in checks.iter().rev() {
            b.loc = b.loc(*check);
            let (site, ok) = (self.site(b, Event::Fault(check.fault(b))), check.ok(b));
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
            let low: Values = details.iter().map(|&detail| b.index_cast(detail, Type::I32)).collect();
            let wide = details.iter().filter(|_| self.status.has_wide_details);
            let high: Values = wide.map(|&detail| high_word(b, detail)).collect();
            for (start, words) in [(Status::DETAILS, &low[..]), (Status::THREAD, &thread), (Status::RECORDS, &high)] {
                let start = b.const_index(start as i64);
                self.store_words(b, start, words);
            }
        });
    }

    fn print(&mut self, b: &mut Builder, op: gpu::Printf) -> Result<()> {
        let (mut words, mut arguments) = (Values::new(), Vec::new());
        for argument in op.args(b) {
            let ty = ScalarType::of(b, b.ty(argument)).filter(|ty| ty.bits(64) <= 64);
            let ty = ty.ok_or_else(|| b.op_error(op, format!("cannot print {}", b.show(b.ty(argument)))))?;
            match ty.bits(64) {
                ..=32 => words.push(to_bits(b, argument, Type::I32)),
                _ => words.extend(split_words(b, argument)),
            }
            arguments.push(ty);
        }
        let format = b.str(op.format(b)).to_owned();
        words.insert(0, self.site(b, Event::Print { format, arguments }));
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
        Ok(())
    }

    fn store_words(&self, b: &mut Builder, start: Value, words: &[Value]) {
        for (offset, &word) in (0..).zip(words) {
            let at = b.add_const(start, offset);
            b.store(word, self.buffer, &[at]);
        }
    }
}
