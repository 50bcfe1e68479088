//! Zeroes workgroup memory, in which a driver leaves what earlier kernels wrote.
//!
//! That costs each workgroup a barrier, so a variable is left alone if each element that may be read
//! is sure to be written before an earlier barrier:
//!
//! ```text
//! memref.store %x, %tile[%thread]    // by each of 64 threads, into 64 elements
//! gpu.barrier
//! %y = memref.load %tile[%any]
//! ```
//!
//! The proof lists the elements, by computing an access's index for every thread and trip of a loop.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{self, Cast, IntOp, Operation};
use spirula_dialects::gpu::{self, AddressSpace, GpuBuild};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt;
use spirula_dialects::scf::{self, ScfBuild};
use spirula_ir::prelude::*;

use super::accesses::unread;

/// How many numbers the proofs for one kernel may compute.
const MAX_STEPS: usize = 1 << 20;
/// How many definitions are followed from an index.
const MAX_DEPTH: u32 = 16;

/// Zeroes the variables that need it. They stand at the kernel's start, and all accesses name them directly.
pub(super) fn zero_workgroup_memory(m: &mut Module, kernel: gpu::Func) {
    let mut shared = super::variables::of(m, kernel);
    shared.retain(|&variable| AddressSpace::of(m, m.ty(variable)) == AddressSpace::Workgroup);
    // A kernel that the compiler wrote reads only what it has written.
    if shared.is_empty() || m.attr(kernel, rt::TRUSTED).is_some() {
        return;
    }
    let mut proof = Proof::new(m, kernel);
    shared.retain(|&variable| proof.is_written_first(variable) != Some(true));
    let Some(&last) = shared.last() else { return };
    let b = &mut Builder::new(m, m.after_definition(last), m.loc(kernel));
    let (thread, threads) = (b.linear_thread_id(), b.thread_count());
    for variable in shared {
        let ty = b.ty(variable);
        let (count, zero) = (b.const_index(b.element_count(ty).unwrap_or(0)), unread(b, b.element_type(ty)));
        b.for_each(thread, count, threads, |b, index| b.store(zero, variable, &[index]));
    }
    b.barrier();
}

/// The elements that are written once a barrier is passed.
struct Written {
    /// The block of the barrier, and the positions of the ops that follow it there.
    block: Block,
    following: Range<u32>,
    elements: Vec<bool>,
    count: usize,
}

struct Proof<'m> {
    m: &'m Module,
    block_size: Option<[i64; 3]>,
    /// Of each op, in the order of the text.
    positions: SideTable<Op, u32>,
    steps_left: usize,
}

/// The times that an op runs in one workgroup. Each has a row in every column.
struct Runs {
    /// The thread's id along each axis, and then the value of each of `counters`.
    columns: Vec<Vec<i64>>,
    counters: Values,
}

impl Runs {
    fn pick(&mut self, rows: &[usize]) {
        self.columns.iter_mut().for_each(|column| *column = rows.iter().map(|&row| column[row]).collect());
    }
}

impl<'m> Proof<'m> {
    fn new(m: &'m Module, kernel: gpu::Func) -> Self {
        let mut positions = SideTable::new();
        m.descendants(kernel).zip(0..).for_each(|(op, position)| positions[op] = position);
        Self { m, block_size: kernel.block_size(m), positions, steps_left: MAX_STEPS }
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(steps)?;
        Some(())
    }

    fn is_written_first(&mut self, variable: Value) -> Option<bool> {
        let (m, length) = (self.m, usize::try_from(self.m.element_count(self.m.ty(variable))?).ok()?);
        let (stores, reads): (Vec<Op>, Vec<Op>) = m.users(variable).partition(|&op| m.is::<memref::Store>(op));
        // A matrix reaches more than the element at its index.
        reads.iter().all(|&read| gpu::MatrixTransfer::of(m, read).is_none()).then_some(())?;
        let mut by_barrier = BTreeMap::new();
        for store in stores {
            let Some(barrier) = self.next_barrier(store) else { continue };
            let (block, position) = (m.parent_block(barrier)?, self.positions[barrier]);
            if let Entry::Vacant(entry) = by_barrier.entry(position) {
                self.spend(length)?;
                let following = position..self.positions[m.last_op(block)?];
                entry.insert(Written { block, following, elements: vec![false; length], count: 0 });
            }
            let written = by_barrier.get_mut(&position)?;
            for element in self.elements(store, block, true).unwrap_or_default() {
                if let Some(is_written) = written.elements.get_mut(element as usize) {
                    written.count += usize::from(!std::mem::replace(is_written, true));
                }
            }
        }
        for read in reads {
            self.spend(by_barrier.len())?;
            let passed: Vec<_> =
                by_barrier.values().filter(|it| it.following.contains(&self.positions[read])).collect();
            if !passed.iter().any(|written| written.count == length) {
                let is_written = |element| passed.iter().any(|it| it.elements.get(element as usize) == Some(&true));
                let elements = self.elements(read, passed.first()?.block, false)?;
                self.spend(elements.len() * passed.len())?;
                if !elements.into_iter().all(is_written) {
                    return Some(false);
                }
            }
        }
        Some(true)
    }

    /// The closest barrier that follows an op in its block, or else in a block around it.
    fn next_barrier(&mut self, op: Op) -> Option<Op> {
        let m = self.m;
        let inside_kernel = std::iter::once(op).chain(m.ancestors(op)).take_while(|&op| !m.is::<gpu::Func>(op));
        let following = inside_kernel.flat_map(|op| std::iter::successors(m.next_op(op), |&op| m.next_op(op)));
        following.take_while(|_| self.spend(1).is_some()).find(|&op| m.is::<gpu::Barrier>(op))
    }

    /// The indices of an access while all threads run `block`. Unless `is_exact`, there may be more.
    fn elements(&mut self, access: Op, block: Block, is_exact: bool) -> Option<Vec<i64>> {
        let (m, [x, y, z]) = (self.m, self.block_size?);
        let threads = x.checked_mul(y)?.checked_mul(z).filter(|&threads| threads <= gpu::MAX_WORKGROUP_THREADS)?;
        let ids = |stride: i64, size: i64| (0..threads).map(|thread| thread / stride % size).collect();
        let mut runs = Runs { columns: vec![ids(1, x), ids(x, y), ids(x * y, z)], counters: Values::new() };
        let nested = std::iter::once(access).chain(m.ancestors(access));
        let path: Vec<Op> = nested.take_while(|&op| m.parent_block(op) != Some(block)).collect();
        for &inner in path.iter().rev() {
            if self.enter(&mut runs, m.parent_region(inner)?).is_none() && is_exact {
                return None;
            }
        }
        self.evaluate(&runs, *m.operands(access).last()?, MAX_DEPTH)
    }

    /// Turns the runs of an op into those of one of its regions, if they are known.
    fn enter(&mut self, runs: &mut Runs, region: Region) -> Option<()> {
        let (m, op) = (self.m, self.m.region_op(region)?);
        if let Some(branch) = m.cast::<scf::If>(op) {
            let taken = i64::from(region == branch.then_region(m));
            let conditions = self.evaluate(runs, branch.condition(m), MAX_DEPTH)?;
            runs.pick(&(0..conditions.len()).filter(|&row| conditions[row] == taken).collect::<Vec<_>>());
            return Some(());
        }
        let each = m.cast::<scf::For>(op)?;
        let [lower, upper, step] = [0, 1, 2].map(|position| self.evaluate(runs, m.operand(op, position), MAX_DEPTH));
        let (mut rows, mut counter) = (Vec::new(), Vec::new());
        for (row, ((lower, upper), step)) in lower?.into_iter().zip(upper?).zip(step?).enumerate() {
            let values = (lower..upper).step_by(usize::try_from(step).ok().filter(|&step| step > 0)?);
            self.spend(values.size_hint().0 * runs.columns.len())?;
            counter.extend(values);
            rows.resize(counter.len(), row);
        }
        runs.pick(&rows);
        runs.columns.push(counter);
        runs.counters.push(each.induction_var(m));
        Some(())
    }

    /// A value in each run, if all are known and lie in `0..2^31`. Then no width or signedness matters.
    fn evaluate(&mut self, runs: &Runs, value: Value, depth: u32) -> Option<Vec<i64>> {
        let (m, rows, depth) = (self.m, runs.columns[0].len(), depth.checked_sub(1)?);
        self.spend(rows + 1)?;
        let is_plain = |number: &i64| (0..1 << 31).contains(number);
        if !matches!(m.ty(value), Type::INDEX | Type::I64 | Type::I32 | Type::I1) {
            return None;
        } else if let Some(counter) = runs.counters.iter().position(|&counter| counter == value) {
            return Some(runs.columns[3 + counter].clone());
        } else if let Some(constant) = m.constant_int(value) {
            return is_plain(&constant).then(|| vec![constant; rows]);
        }
        let op = m.defining_op(value)?;
        let is_logic = m.operands(op).iter().any(|&operand| m.ty(operand) == Type::I1);
        match (m.kind(op), eval::producer(m, value)) {
            (gpu::ThreadId::KIND, _) => Some(runs.columns[gpu::axis(m, op)? as usize].clone()),
            (gpu::BlockDim::KIND, _) => Some(vec![self.block_size?[gpu::axis(m, op)? as usize]; rows]),
            (_, Some((Operation::Cast(cast), &[source]))) if cast != Cast::Bits && !is_logic => {
                self.evaluate(runs, source, depth).filter(|_| m.ty(value) != Type::I1)
            }
            (_, Some((operation, &[a, b])))
                if !is_logic || matches!(operation, Operation::Int(IntOp::And | IntOp::Or)) =>
            {
                let pairs = self.evaluate(runs, a, depth)?.into_iter().zip(self.evaluate(runs, b, depth)?);
                pairs.map(|(a, b)| apply(operation, a, b).filter(is_plain)).collect()
            }
            _ => None,
        }
    }
}

/// An operation on two numbers below 2^31.
fn apply(operation: Operation, a: i64, b: i64) -> Option<i64> {
    use IntOp::*;
    match operation {
        Operation::CmpI(predicate) => Some(predicate.holds(a.cmp(&b)).into()),
        Operation::Int(Add) => Some(a + b),
        Operation::Int(Sub) => Some(a - b),
        Operation::Int(Mul) => Some(a * b),
        Operation::Int(DivU | DivS) => a.checked_div(b),
        Operation::Int(RemU) => a.checked_rem(b),
        Operation::Int(And) => Some(a & b),
        Operation::Int(Or) => Some(a | b),
        Operation::Int(Xor) => Some(a ^ b),
        Operation::Int(Shl) if b < 32 => Some(a << b),
        Operation::Int(ShrU | ShrS) if b < 32 => Some(a >> b),
        _ => None,
    }
}
