//! The text written so far, and what is in scope at its end.

use std::fmt::{self, Display, Write};

use super::Features;
use super::control::Function;
use super::dice::Dice;
use super::extension::Statements;
use super::kernels::Workgroup;
use super::memory::Buffer;
use super::tensors::Tensor;
use super::types::{Scalar, Ty, VECTOR_SHAPES};

/// An SSA value.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(super) struct Val {
    id: usize,
    pub ty: Ty,
}

impl Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%v{}", self.id)
    }
}

/// An `index` that is at least 0, and less than `bound`.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub value: Val,
    pub bound: usize,
}

/// What statements can use, and what they must keep to.
#[derive(Clone, Default)]
pub(super) struct Scope {
    pub values: Vec<Val>,
    /// The values of this region that have no effect on the output yet.
    pub unused: Vec<Val>,
    pub counters: Vec<Counter>,
    pub buffers: Vec<Buffer>,
    pub tensors: Vec<Tensor>,
    /// The workgroup, where all its threads are sure to arrive together.
    pub workgroup: Option<Workgroup>,
    /// The thread's lane, as an `i32`, where statements may use subgroup ops.
    pub lane: Option<Val>,
    pub on_device: bool,
    /// Whether the runs of this place come in no fixed order.
    pub is_unordered: bool,
    /// Whether to keep to what a vectorizer can handle.
    pub is_plain: bool,
    /// How often this place may run, beyond once.
    pub repeats: usize,
    pub depth: usize,
}

pub(super) struct Writer {
    pub dice: Dice,
    pub features: Features,
    pub scope: Scope,
    /// How many more nested statements the current statement of `main` may hold.
    pub budget: usize,
    pub functions: Vec<Function>,
    /// The user's own kinds of statement.
    pub extensions: Statements,
    /// The scalars that this program computes with. With few, values get reused.
    pub palette: Vec<Scalar>,
    /// The globals and functions that are complete.
    pub top_level: String,
    text: String,
    indent: usize,
    names: usize,
}

type Statement = fn(&mut Writer);

/// Beyond this many runs of one place, loops do not nest further.
const MAX_REPEATS: usize = 400;

impl Writer {
    pub fn new(dice: Dice, features: Features, palette: Vec<Scalar>) -> Writer {
        let (scope, functions, extensions, top_level, text) = Default::default();
        Writer {
            dice,
            features,
            scope,
            budget: 0,
            functions,
            extensions,
            palette,
            top_level,
            text,
            indent: 0,
            names: 0,
        }
    }

    pub fn finish(self) -> String {
        self.top_level + &self.text
    }

    pub fn line(&mut self, line: impl Display) {
        writeln!(self.text, "{:1$}{line}", "", 2 * self.indent).expect("a string takes any text");
    }

    pub fn open(&mut self, line: impl Display) {
        self.line(line);
        self.indent += 1;
    }

    pub fn close(&mut self, line: impl Display) {
        self.indent -= 1;
        self.line(line);
    }

    /// Writes a line that ends one region or block, and starts the next.
    pub fn reopen(&mut self, line: impl Display) {
        self.close(line);
        self.indent += 1;
    }

    pub fn fresh_id(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    pub fn fresh(&mut self, ty: Ty) -> Val {
        Val { id: self.fresh_id(), ty }
    }

    /// Writes an op with one result.
    pub fn op(&mut self, ty: Ty, op: impl Display) -> Val {
        let result = self.fresh(ty);
        self.line(format!("{result} = {op}"));
        result
    }

    /// Lets later statements use a value.
    pub fn publish(&mut self, value: Val) {
        self.scope.values.push(value);
        self.scope.unused.push(value);
    }

    /// Writes a region's contents. What they define is out of scope afterwards.
    pub fn nested<T>(&mut self, contents: impl FnOnce(&mut Writer) -> T) -> T {
        let outer = self.scope.clone();
        self.scope.unused.clear();
        self.scope.depth += 1;
        let result = contents(self);
        self.scope = outer;
        result
    }

    /// Writes a function, which sees nothing of the current one.
    pub fn apart(&mut self, contents: impl FnOnce(&mut Writer)) {
        let Scope { on_device, is_unordered, repeats, depth, .. } = self.scope;
        let scope = std::mem::replace(
            &mut self.scope,
            Scope { on_device, is_unordered, repeats, depth: depth + 1, ..Scope::default() },
        );
        let (text, indent) = (std::mem::take(&mut self.text), std::mem::take(&mut self.indent));
        contents(self);
        self.top_level += &std::mem::replace(&mut self.text, text);
        (self.scope, self.indent) = (scope, indent);
    }

    /// Notes that the current region runs up to `trips` times.
    pub fn repeat(&mut self, trips: usize) {
        self.scope.repeats = (self.scope.repeats + 1) * trips.max(1) - 1;
    }

    pub fn any_scalar(&mut self) -> Ty {
        Ty::of(self.dice.pick(&self.palette))
    }

    pub fn any_vector(&mut self) -> Ty {
        Ty { shape: self.dice.pick(VECTOR_SHAPES), ..self.any_scalar() }
    }

    /// A type for a new value: mostly that of one which wants using.
    pub fn any_type(&mut self) -> Ty {
        match self.scope.unused.last() {
            Some(latest) if !self.dice.one_in(3) => latest.ty,
            _ if self.features.vectors && !self.scope.is_plain && self.dice.one_in(4) => self.any_vector(),
            _ => self.any_scalar(),
        }
    }

    /// A value of a type: one that wants using, an older one, a converted one or a new one.
    pub fn value(&mut self, ty: Ty) -> Val {
        if let Some(position) =
            self.scope.unused.iter().rposition(|value| value.ty == ty).filter(|_| !self.dice.one_in(4))
        {
            return self.scope.unused.remove(position);
        }
        let recent = || self.scope.values.iter().rev().take(24).copied();
        let same = self.dice.pick_from(recent().filter(|value| value.ty == ty));
        let other = self.dice.pick_from(recent().filter(|value| value.ty.shape == ty.shape));
        match (self.dice.below(8), same, other) {
            (0, ..) => self.any_constant(ty),
            (1..6, Some(same), _) => same,
            (..7, _, Some(other)) => self.convert(other, ty),
            _ if ty.is_vector() => self.assemble(ty),
            _ => self.input(ty),
        }
    }

    /// Writes up to `count` statements; at least one.
    pub fn statements(&mut self, count: usize) {
        for _ in 0..count {
            self.statement();
            let Some(left) = self.budget.checked_sub(1) else { return };
            self.budget = left;
        }
    }

    /// Writes the statements of a nested region.
    pub fn body(&mut self) {
        let count = self.dice.within(1..5);
        self.statements(count);
    }

    fn statement(&mut self) {
        let Scope { is_plain, on_device, repeats, depth, .. } = self.scope;
        let nests = usize::from(self.budget > 0 && depth < 4);
        let (loops, rich) = (nests * usize::from(repeats < MAX_REPEATS), usize::from(!is_plain));
        let menu: &[(usize, Statement)] = &[
            (14, Writer::arithmetic),
            (3, Writer::comparison),
            (2, Writer::conversion),
            (6, Writer::load),
            (3, Writer::store),
            (rich, Writer::atomic),
            (2 * rich, Writer::view),
            (rich, Writer::local_buffer),
            (6 * rich * usize::from(self.features.vectors), Writer::vector_statement),
            (3 * nests, Writer::conditional),
            (nests, Writer::guarded),
            (nests * rich, Writer::switch),
            (2 * nests * rich, Writer::call),
            (2 * loops, Writer::counted_loop),
            (2 * loops * rich * usize::from(repeats < 80), Writer::edge_pairs),
            (loops * rich, Writer::while_loop),
            (loops * rich, Writer::graph),
            (6 * loops * usize::from(!on_device && repeats < 8), Writer::sweep),
            (5 * loops * usize::from(!on_device && repeats == 0), Writer::nest),
            (loops * usize::from(!on_device), Writer::parallel_sum),
            (4 * loops * usize::from(!on_device && repeats == 0), Writer::stream),
            (rich * usize::from(!on_device), Writer::copy),
            (10 * usize::from(self.scope.workgroup.is_some()), Writer::cooperate),
            (self.extensions.iter().map(|it| it.0).sum(), Writer::users_statement),
            (5 * usize::from(self.scope.lane.is_some()), Writer::vote),
            (2 * loops * usize::from(self.scope.lane.is_some()), Writer::loop_with_exit_path),
        ];
        self.dice.weighted(menu)(self);
    }
}
