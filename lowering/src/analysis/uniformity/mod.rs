//! How values differ between iterations that run side by side, and how control flow can keep
//! those iterations together.

mod patterns;
mod steps;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_dialects::arith::{self, CmpIPredicate};
use spirula_dialects::{gpu, memref, rt, scf};
use spirula_ir::prelude::*;

pub(crate) use self::patterns::{extremes, stride_of};

/// Larger strides gain nothing from being constants, and their multiples could overflow.
const MAX_STRIDE: i64 = 1 << 24;
/// A value that rests on a speculation is computed again where the speculation fails, by recursion.
const MAX_SPECULATION_DEPTH: u8 = 24;

/// A value whose lane `k` is its first lane plus `k` strides, modulo its width.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Steps {
    /// `None` if it is known only at run time, or if the value has a [pattern](patterns) in its place.
    pub stride: Option<i64>,
    /// Zero if the value always steps so. Otherwise it usually does, as `x % width` and `x < n` do,
    /// and this is the length of the chain of ops back to values that need no test.
    speculation_depth: u8,
}

impl Steps {
    pub fn is_speculative(self) -> bool {
        self.speculation_depth > 0
    }
}

/// How a value differs from lane to lane.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Variation {
    Stepping(Steps),
    Varying,
}

impl Variation {
    /// The same in all lanes.
    pub const UNIFORM: Variation = Variation::exact(0);

    const fn exact(stride: i64) -> Variation {
        Variation::Stepping(Steps { stride: Some(stride), speculation_depth: 0 })
    }

    /// The constant stride, speculative or not.
    pub fn stride(self) -> Option<i64> {
        if let Variation::Stepping(steps) = self { steps.stride } else { None }
    }

    pub fn is_speculative(self) -> bool {
        matches!(self, Variation::Stepping(steps) if steps.is_speculative())
    }

    /// What a block argument or a region's result can keep: neither has room for a speculation's test.
    fn carried(self) -> Variation {
        self.stride().filter(|_| !self.is_speculative()).map_or(Variation::Varying, Variation::exact)
    }

    fn join(self, other: Variation) -> Variation {
        if self == other { self.carried() } else { Variation::Varying }
    }
}

/// What must be tested, beyond the speculations of its operands, before an op's result steps evenly.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Guard {
    None,
    /// The op is monotonic while no operand wraps around, so its first and last lanes decide.
    Endpoints {
        signed: bool,
    },
    /// The operands of an equality test meet in no lane.
    NeverEqual,
    /// The stepping operand changes only in bits below `block`, where the other has all ones or none.
    LowBits {
        stepping: usize,
        block: i64,
        ones: bool,
    },
    /// The first lane of the first operand is a multiple of `block`, and not negative if it is read as signed.
    Aligned {
        block: i64,
        signed: bool,
    },
    /// As `Endpoints`, for the least and the greatest lane of a pattern.
    Extremes {
        signed: bool,
    },
    /// The condition of a select is this.
    Selects(bool),
}

/// How the lanes go through an `scf.if`, `scf.for` or `scf.while`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Control {
    /// All take the same way.
    Uniform,
    /// They go together for as long as a scalar test shows that they agree, and then one by one.
    Agreeing,
    /// They go together, and a mask says which of them count.
    Masked,
    /// They go one by one.
    Serial,
}

/// The [`Variation`] of each value. Values from outside the analysed code are uniform.
pub(crate) struct Variations {
    lanes: i64,
    values: FxHashMap<Value, Variation>,
    patterns: FxHashMap<Value, Ints>,
}

impl Variations {
    /// Across `lanes` consecutive iterations of a loop.
    pub fn across_iterations(m: &Module, root: scf::For, lanes: i64) -> Variations {
        let mut found = Variations { lanes, values: FxHashMap::default(), patterns: FxHashMap::default() };
        let step = m.constant_int(root.step(m)).filter(|step| (1..=MAX_STRIDE).contains(step));
        found.set(root.induction_var(m), step.map_or(Variation::Varying, Variation::exact));
        root.iter_args(m).iter().for_each(|&carried| found.set_varying(carried));
        found.visit_block(m, m.body(root));
        found
    }

    /// Across the threads of a workgroup that runs `body`: each value is uniform or varying. Stack
    /// buffers belong to the workgroup.
    pub fn across_threads(m: &Module, body: Block) -> Variations {
        let mut found = Variations { lanes: 1, values: FxHashMap::default(), patterns: FxHashMap::default() };
        found.visit_block(m, body);
        found
    }

    pub fn lanes(&self) -> i64 {
        self.lanes
    }

    pub fn of(&self, value: Value) -> Variation {
        self.values.get(&value).copied().unwrap_or(Variation::UNIFORM)
    }

    pub fn is_uniform(&self, value: Value) -> bool {
        self.of(value) == Variation::UNIFORM
    }

    fn are_uniform(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| self.is_uniform(value))
    }

    /// How the lanes go through an op with regions.
    pub fn control(&self, m: &Module, op: Op) -> Control {
        match m.kind(op) {
            scf::If::KIND => match self.of(m.operand(op, 0)) {
                Variation::UNIFORM if !rt::is_likely(m, op) => Control::Uniform,
                Variation::Stepping(_) => Control::Agreeing,
                Variation::Varying => Control::Masked,
            },
            scf::For::KIND => {
                let [lower, upper, step] = [0, 1, 2].map(|index| self.of(m.operand(op, index)));
                match (lower, upper) {
                    _ if step != Variation::UNIFORM => Control::Serial,
                    (Variation::UNIFORM, Variation::UNIFORM) => Control::Uniform,
                    _ if scf::For(op).unsigned_cmp(m) => Control::Serial,
                    _ if lower.stride().is_some() && upper.stride().is_some() => Control::Agreeing,
                    (Variation::UNIFORM, _) => Control::Masked,
                    _ => Control::Serial,
                }
            }
            scf::While::KIND if self.is_uniform(scf::yielded(m, m.body(op))[0]) => Control::Uniform,
            scf::While::KIND => Control::Masked,
            _ => Control::Serial,
        }
    }

    /// Also for a value that was made after the analysis.
    pub fn set_varying(&mut self, value: Value) {
        self.set(value, Variation::Varying);
    }

    fn set(&mut self, value: Value, variation: Variation) {
        self.patterns.remove(&value);
        if variation == Variation::UNIFORM {
            self.values.remove(&value);
        } else {
            self.values.insert(value, variation);
        }
    }

    fn visit_block(&mut self, m: &Module, block: Block) {
        for op in m.ops(block) {
            match m.kind(op) {
                scf::If::KIND => self.visit_if(m, op),
                scf::For::KIND => self.visit_for(m, scf::For(op)),
                scf::While::KIND => self.visit_while(m, op),
                _ => {
                    let variation = self.of_results(m, op);
                    m.results(op).for_each(|result| self.set(result, variation));
                    let may_be_uneven = variation.is_speculative() && variation.stride().is_none();
                    if let Some((offsets, _)) = may_be_uneven.then(|| self.derive_pattern(m, op)).flatten() {
                        self.patterns.insert(m.result(op, 0), offsets);
                    }
                }
            }
        }
    }

    fn visit_if(&mut self, m: &Module, op: Op) {
        let arms: SmallVec<[Block; 2]> = m.regions(op).iter().filter_map(|&arm| m.entry_block(arm)).collect();
        arms.iter().for_each(|&arm| self.visit_block(m, arm));
        let is_uniform = self.control(m, op) == Control::Uniform;
        for (index, result) in m.results(op).enumerate() {
            let joined = arms.iter().map(|&arm| self.of(scf::yielded(m, arm)[index])).reduce(Variation::join);
            self.set(result, joined.filter(|_| is_uniform).unwrap_or(Variation::Varying));
        }
    }

    fn visit_for(&mut self, m: &Module, op: scf::For) {
        let (body, control) = (m.body(op), self.control(m, op.0));
        let counter = self.of(op.lower_bound(m)).stride().filter(|_| control != Control::Serial);
        self.set(op.induction_var(m), counter.map_or(Variation::Varying, Variation::exact));
        let carried = &m.arguments(body)[1..];
        self.enter(&m.operands(op)[3..], carried);
        if control == Control::Masked {
            carried.iter().for_each(|&argument| self.set(argument, Variation::Varying));
        }
        self.visit_block(m, body);
        while self.come_round(scf::yielded(m, body), carried) {
            self.visit_block(m, body);
        }
        self.leave(m, op.0, carried);
    }

    fn visit_while(&mut self, m: &Module, op: Op) {
        let (before, after) = (m.body(op), scf::While(op).after_block(m));
        self.enter(m.operands(op), m.arguments(before));
        loop {
            self.visit_block(m, before);
            self.enter(&scf::yielded(m, before)[1..], m.arguments(after));
            self.visit_block(m, after);
            if !self.come_round(scf::yielded(m, after), m.arguments(before)) {
                break self.leave(m, op, m.arguments(after));
            }
        }
    }

    /// An argument that was found to vary stays so, which bounds the visits to nested loops.
    fn enter(&mut self, values: &[Value], arguments: &[Value]) {
        for (&value, &argument) in values.iter().zip(arguments) {
            if self.of(argument) != Variation::Varying {
                self.set(argument, self.of(value).carried());
            }
        }
    }

    /// Joins what the next iteration gets with what this one got, and says whether that changed.
    fn come_round(&mut self, values: &[Value], arguments: &[Value]) -> bool {
        let mut changed = false;
        for (&value, &argument) in values.iter().zip(arguments) {
            let joined = self.of(argument).join(self.of(value));
            changed |= joined != self.of(argument);
            self.set(argument, joined);
        }
        changed
    }

    /// Lanes that leave a loop at different times differ even in what was uniform inside it.
    fn leave(&mut self, m: &Module, op: Op, arguments: &[Value]) {
        let together = self.control(m, op) == Control::Uniform;
        for (result, &argument) in m.results(op).zip(arguments) {
            self.set(result, if together { self.of(argument) } else { Variation::Varying });
        }
    }

    fn of_results(&self, m: &Module, op: Op) -> Variation {
        if self.lanes == 1 && m.is::<memref::Alloca>(op) {
            return Variation::UNIFORM;
        }
        if m.is::<gpu::ThreadId>(op) || !is_repeatable(m, op) {
            return Variation::Varying;
        }
        if self.are_uniform(m.operands(op)) {
            return Variation::UNIFORM;
        }
        let mut depth = 0;
        for &operand in m.operands(op) {
            let Variation::Stepping(steps) = self.of(operand) else { return Variation::Varying };
            depth = depth.max(steps.speculation_depth);
        }
        match self.steps(m, op) {
            Some((stride, guard)) if depth < MAX_SPECULATION_DEPTH => Variation::Stepping(Steps {
                stride: stride.filter(|stride| (-MAX_STRIDE..=MAX_STRIDE).contains(stride)),
                speculation_depth: depth + u8::from(depth > 0 || guard != Guard::None),
            }),
            _ => Variation::Varying,
        }
    }
}

/// Narrow integers wrap around too often for their steps to be of use.
fn is_wide(m: &Module, value: Value) -> bool {
    matches!(m.int_width(m.ty(value)), Some(32 | 64))
}

/// `n - 1` in a bitwise op is most often a run of low ones.
pub(crate) fn is_decrement(m: &Module, op: Op) -> bool {
    match m.kind(op) {
        arith::AddI::KIND => m.constant_int(m.operand(op, 1)) == Some(-1),
        arith::SubI::KIND => m.constant_int(m.operand(op, 1)) == Some(1),
        _ => false,
    }
}

/// Whether an integer op reads its operands as signed.
pub(crate) fn reads_signed(m: &Module, op: Op) -> bool {
    use CmpIPredicate::{Sge, Sgt, Sle, Slt};
    match m.kind(op) {
        arith::CmpI::KIND => matches!(arith::CmpI(op).predicate(m), Slt | Sle | Sgt | Sge),
        arith::ExtSI::KIND | arith::IndexCast::KIND | arith::MinSI::KIND | arith::MaxSI::KIND => true,
        kind => matches!(kind, arith::DivSI::KIND | arith::RemSI::KIND | arith::ShRSI::KIND),
    }
}

/// Whether an op is an integer division or remainder of the core.
pub(crate) fn is_division(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), arith::DivSI::KIND | arith::DivUI::KIND | arith::RemSI::KIND | arith::RemUI::KIND)
}

/// Whether an op with no regions changes nothing, so that running it once does for many lanes.
pub(crate) fn is_repeatable(m: &Module, op: Op) -> bool {
    let changes = Traits::WRITES | Traits::ALLOCATES | Traits::FREES;
    let traits = m.def(op).traits;
    m.regions(op).is_empty() && traits.intersects(Traits::NO_EFFECTS | Traits::READS) && !traits.intersects(changes)
}

/// Whether a division is defined for every dividend.
pub(crate) fn has_safe_divisor(m: &Module, division: Op) -> bool {
    m.constant_int(m.operand(division, 1)).is_some_and(|divisor| divisor > 0)
}
