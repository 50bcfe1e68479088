//! Which tensors the rest of a block uses, and so which may be overwritten.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_dialects::shapes::Slice;
use spirula_dialects::tensor;
use spirula_ir::prelude::*;

use super::Bufferizer;

/// One use of a tensor.
#[derive(Clone, Copy)]
pub(super) struct Mention {
    /// The op of the block that is the user or holds it, counted from 1.
    time: usize,
    pub user: Op,
    /// Which of the user's operands it is.
    pub position: usize,
}

impl Mention {
    pub fn is(self, user: Op, position: usize) -> bool {
        (self.user, self.position) == (user, position)
    }
}

/// A block that is being rewritten.
pub(super) struct Scope {
    pub block: Block,
    /// The time of the current op; 0 before the first.
    now: usize,
    /// The uses of each tensor, in order.
    mentions: FxHashMap<Value, SmallVec<[Mention; 2]>>,
    /// The tensors that each op uses, itself or inside it.
    used_by: Vec<Values>,
}

impl Scope {
    pub fn new(m: &Module, block: Block, ops: &[Op]) -> Scope {
        let mut scope = Scope { block, now: 0, mentions: FxHashMap::default(), used_by: Vec::new() };
        for (&op, time) in ops.iter().zip(1..) {
            let mut used = Values::new();
            let inside = (!m.has(op, Traits::ISOLATED)).then(|| m.descendants(op));
            let users = inside.into_iter().flatten().chain([op]);
            for user in users.filter(|&user| !is_size_query(m, user)) {
                for (position, &value) in m.operands(user).iter().enumerate().filter(|it| m.is_tensor(m.ty(*it.1))) {
                    let mentions = scope.mentions.entry(value).or_default();
                    used.extend(mentions.last().is_none_or(|last| last.time < time).then_some(value));
                    mentions.push(Mention { time, user, position });
                }
            }
            scope.used_by.push(used);
        }
        scope
    }

    /// Goes on to the next op, and gives the tensors that it uses.
    pub fn advance(&mut self) -> Values {
        self.now += 1;
        self.used_now().into()
    }

    /// The tensors that the current op uses.
    pub fn used_now(&self) -> &[Value] {
        &self.used_by[self.now - 1]
    }

    pub fn is_used_later(&self, tensor: Value) -> bool {
        self.remaining(tensor).next().is_some_and(|last| last.time > self.now)
    }

    /// The uses by the current op and by later ones, last first.
    fn remaining(&self, tensor: Value) -> impl Iterator<Item = Mention> {
        self.mentions.get(&tensor).into_iter().flatten().rev().copied().take_while(|it| it.time >= self.now)
    }
}

impl Bufferizer {
    /// Whether the current op may write the memory of `tensor`: no later op would notice, and each
    /// use by the current op of a tensor in that memory is `harmless`.
    pub(super) fn can_overwrite(
        &self,
        m: &Module,
        scope: &Scope,
        tensor: Value,
        harmless: impl Fn(Value, Mention) -> bool,
    ) -> bool {
        let storage = &self.storages[self.place(tensor).storage];
        let allows = |alias: Value, at: Mention| match at.time == scope.now {
            true => harmless(alias, at),
            false => self.replaces_part(m, at, alias, tensor),
        };
        storage.home == Some(scope.block)
            && storage.tensors.iter().all(|&alias| scope.remaining(alias).all(|at| allows(alias, at)))
    }

    /// Whether a use of `whole` writes anew all the elements that it shares with `part`, as the end
    /// of a tile's update does.
    fn replaces_part(&self, m: &Module, at: Mention, whole: Value, part: Value) -> bool {
        let is_insertion = matches!(m.kind(at.user), tensor::InsertSlice::KIND | tensor::ParallelInsertSlice::KIND);
        let outer = |tensor: Value| self.place(tensor).part_of.as_ref();
        let mut around = std::iter::successors(outer(part), |(tensor, _)| outer(*tensor));
        is_insertion && at.position == 1 && around.any(|it| it.0 == whole && it.1 == slice_of(m, at.user))
    }
}

/// Whether an op reads a size that a tensor is sure to have. That is no use of the tensor, as the size
/// can be read where the buffer is made.
pub(super) fn is_size_query(m: &Module, op: Op) -> bool {
    match (m.kind(op), m.operands(op)) {
        (tensor::Dim::KIND, &[source, index]) => {
            m.shape(m.ty(source)).zip(m.constant_int(index)).is_some_and(|(shape, dim)| (dim as usize) < shape.len())
        }
        (kind, _) => kind == tensor::Rank::KIND,
    }
}

/// The slice that an op extracts or inserts, in a form that equal slices share.
pub(super) fn slice_of(m: &Module, op: Op) -> Slice {
    Slice::of(m, op).with_constants(m)
}
