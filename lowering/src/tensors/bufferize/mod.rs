//! `one-shot-bufferize`: gives each tensor a buffer, and frees every buffer that it makes.
//!
//! ```text
//! %a = linalg.fill ins(%x) outs(%empty)        %m = memref.alloc()
//! %b = tensor.insert %y into %a[%i]            linalg.fill ins(%x) outs(%m)
//! %c = tensor.extract %b[%j]                   memref.store %y, %m[%i]
//!                                              %c = memref.load %m[%j]
//!                                              memref.dealloc %m
//! ```
//!
//! One walk does it all, as ownership is static. Each tensor is a view of one [`Storage`], which at
//! most one block may write. An op updates its destination in place if that block is its own and no
//! view of the storage is read later. Otherwise it works on a copy.
//!
//! A block frees what it owns after the last use. To hand a tensor to a loop, a branch, a callee or
//! a caller, it gives up the buffer if it has no further use for it, and else hands on a copy.
//! Arguments and constants belong to no block, so they are never written.

mod buffers;
mod control;
mod functions;
mod liveness;
mod ops;

use rustc_hash::FxHashMap;
use spirula_dialects::memref::{MemRefBuild, Slice};
use spirula_dialects::{scf, tensor, ub, vector};
use spirula_ir::prelude::*;

use self::buffers::allocate_like;
pub(super) use self::buffers::{allocate, duplicate};
use self::functions::Callees;
use self::liveness::{Mention, Scope};
use super::{has_tensors, holds_tensors};
use crate::transform::lift_cf_to_scf;

/// Replaces the tensors inside `root` with buffers. Only the ops that [`decompose`](super::decompose)
/// leaves may hold them.
///
/// A function takes and returns row-major buffers. It writes no argument, unless it is private and
/// returns that argument updated. Its caller must free its results.
pub(super) fn bufferize(m: &mut Module, root: Op) -> Result<()> {
    lift_branches(m, root)?;
    make_empties_where_used(m, root);
    let mut bufferizer = Bufferizer { callees: Callees::survey(m, root), ..Bufferizer::default() };
    bufferizer.op_regions(&mut Builder::before(m, root), root)?;
    functions::convert_function_values(m, root);
    Ok(())
}

/// Ownership follows the nesting of regions, so a function with tensors may have no other branches.
fn lift_branches(m: &mut Module, root: Op) -> Result<()> {
    let functions = std::iter::once(root).chain(m.descendants(root)).filter(|&op| m.has(op, Traits::FUNCTION));
    let functions: Vec<Op> = functions.filter(|&function| holds_tensors(m, function)).collect();
    functions.into_iter().try_for_each(|function| lift_cf_to_scf(m, function))
}

/// Gives each use of a tensor that has no elements yet its own, so that it is never copied or kept.
fn make_empties_where_used(m: &mut Module, root: Op) {
    let is_empty = |op: Op| matches!(m.kind(op), tensor::Empty::KIND | ub::Poison::KIND) && has_tensors(m, op);
    for op in m.descendants(root).filter(|&op| is_empty(op)).collect::<Vec<_>>() {
        // A slice is computed in place only if it is taken from the very tensor that it is then inserted into.
        let is_slicing = |at: Use| m.is::<tensor::ExtractSlice>(m.user(at));
        let is_insertion = |at: Use| m.is::<tensor::InsertSlice>(m.user(at)) && m.operand_index(at) == 1;
        let uses: Vec<Use> = m.uses(m.result(op, 0)).collect();
        let is_tiled = uses.iter().copied().any(is_slicing) && uses.iter().copied().any(is_insertion);
        let is_apart = |&at: &Use| !(is_tiled && (is_slicing(at) || is_insertion(at)));
        for at in uses.into_iter().filter(is_apart).collect::<Vec<_>>() {
            let is_closed = |&parent: &Op| m.is::<scf::InParallel>(parent) || m.is::<vector::Mask>(parent);
            let user = m.parent_op(m.user(at)).filter(is_closed).unwrap_or(m.user(at));
            let own = Builder::before(m, user).clone_op(op, &mut Mapping::new());
            m.set_use(at, m.result(own, 0));
        }
        if !is_tiled {
            m.erase(op);
        }
    }
}

/// The position of a [`Storage`] in [`Bufferizer::storages`].
type StorageId = usize;

/// Memory that some tensors share.
#[derive(Clone)]
struct Storage {
    /// The block whose ops may write it, if any may.
    home: Option<Block>,
    /// The buffer to free, while that falls to `home`.
    owned: Option<Value>,
    /// The tensors in it that may still be used.
    tensors: Vec<Value>,
}

/// Where a tensor lies.
#[derive(Clone)]
struct Residence {
    buffer: Value,
    storage: StorageId,
    /// The tensor of which this is only a slice, and that slice.
    part_of: Option<(Value, Slice)>,
}

#[derive(Default)]
struct Bufferizer {
    places: FxHashMap<Value, Residence>,
    storages: Vec<Storage>,
    callees: Callees,
    /// The global for each constant, by its symbol table.
    globals: FxHashMap<(Op, Attr), Name>,
    symbols: SymbolTables,
}

impl Bufferizer {
    fn place(&self, tensor: Value) -> &Residence {
        &self.places[&tensor]
    }

    fn buffer(&self, tensor: Value) -> Value {
        self.place(tensor).buffer
    }

    fn is_writable(&self, tensor: Value) -> bool {
        self.storages[self.place(tensor).storage].home.is_some()
    }

    /// A new storage, all of which `buffer` shows.
    fn new_place(&mut self, buffer: Value, home: Option<Block>, is_owned: bool) -> Residence {
        self.storages.push(Storage { home, owned: is_owned.then_some(buffer), tensors: Vec::new() });
        Residence { buffer, storage: self.storages.len() - 1, part_of: None }
    }

    fn bind(&mut self, tensor: Value, place: Residence) {
        self.storages[place.storage].tensors.push(tensor);
        self.places.insert(tensor, place);
    }

    /// Puts a tensor in a buffer that `block` must free or hand on.
    fn bind_owned(&mut self, tensor: Value, buffer: Value, block: Block) {
        let place = self.new_place(buffer, Some(block), true);
        self.bind(tensor, place);
    }

    fn bind_read_only(&mut self, tensor: Value, buffer: Value) {
        let place = self.new_place(buffer, None, false);
        self.bind(tensor, place);
    }

    /// Puts a tensor in another view of the memory of `source`.
    fn bind_view(&mut self, tensor: Value, buffer: Value, source: Value) {
        self.bind(tensor, Residence { buffer, ..self.place(source).clone() });
    }

    /// A new buffer of the shape of `tensor`, with its elements if they are `needed`.
    fn fresh_place(&mut self, b: &mut Builder, scope: &Scope, tensor: Value, needed: bool) -> Residence {
        let buffer = self.buffer(tensor);
        let fresh = if needed { duplicate(b, buffer) } else { allocate_like(b, buffer) };
        self.new_place(fresh, Some(scope.block), true)
    }

    /// Where the current op may update `tensor`, which is its operand at `position` and which it
    /// uses in no other way.
    fn updatable(&mut self, b: &mut Builder, scope: &Scope, tensor: Value, op: Op, position: usize) -> Residence {
        if self.can_overwrite(b, scope, tensor, |_, at| at.is(op, position)) {
            return self.place(tensor).clone();
        }
        self.fresh_place(b, scope, tensor, true)
    }

    /// A row-major buffer with the elements of `tensor`, which the receiver then owns. Uses by the
    /// current op stand in the way of giving up the tensor's own buffer, unless they are `harmless`.
    fn hand_over(
        &mut self,
        b: &mut Builder,
        scope: &Scope,
        tensor: Value,
        harmless: impl Fn(Mention) -> bool,
    ) -> Value {
        let Residence { buffer, storage, ref part_of } = *self.place(tensor);
        let is_whole = part_of.is_none() && self.storages[storage].owned.is_some();
        if is_whole && self.can_overwrite(b, scope, tensor, |_, at| harmless(at)) {
            self.storages[storage].owned = None;
            return buffer;
        }
        duplicate(b, buffer)
    }

    /// Frees what the block owns of these tensors, unless an op after the current one uses it.
    fn release(&mut self, b: &mut Builder, scope: &Scope, tensors: impl IntoIterator<Item = Value>) {
        for tensor in tensors {
            let Some(place) = self.places.get(&tensor) else { continue };
            let storage = &mut self.storages[place.storage];
            if storage.home == Some(scope.block) {
                storage.tensors.retain(|&tensor| scope.is_used_later(tensor));
                if let Some(buffer) = storage.owned.take_if(|_| storage.tensors.is_empty()) {
                    b.dealloc(buffer);
                }
            }
        }
    }

    /// Rewrites the ops of a block, which starts out with the tensors `given`. `finish` rewrites
    /// its terminator.
    fn block(
        &mut self,
        b: &mut Builder,
        block: Block,
        given: &[Value],
        finish: impl FnOnce(&mut Self, &mut Builder, &Scope, Op) -> Result<()>,
    ) -> Result<()> {
        let outer = (b.point, b.loc);
        let (ops, terminator) = (Vec::from_iter(b.ops(block)), b.terminator(block));
        let mut scope = Scope::new(b, block, &ops);
        b.point = b.start_of(block);
        self.release(b, &scope, given.iter().copied());
        let mut finish = Some(finish);
        for op in ops {
            let mut involved = scope.advance();
            involved.extend(b.results(op).filter(|&result| b.is_tensor(b.ty(result))));
            let next = b.after(op);
            b.go_before(op);
            match finish.take_if(|_| Some(op) == terminator) {
                Some(finish) => {
                    finish(self, b, &scope, op)?;
                    b.go_before(op);
                }
                None => {
                    self.op(b, &scope, op)?;
                    b.point = next;
                }
            }
            self.release(b, &scope, involved);
        }
        (b.point, b.loc) = outer;
        Ok(())
    }

    /// Rewrites the regions of an op that passes no tensors into or out of them.
    fn op_regions(&mut self, b: &mut Builder, op: Op) -> Result<()> {
        if b.has(op, Traits::FUNCTION) {
            return self.function(b, op);
        }
        for region in b.regions(op).to_vec() {
            for block in b.blocks(region).collect::<Vec<_>>() {
                ensure!(b, op, !b.arguments(block).iter().any(|&it| b.is_tensor(b.ty(it))), "cannot be bufferized");
                self.block(b, block, &[], |this, b, scope, terminator| this.op(b, scope, terminator))?;
            }
        }
        Ok(())
    }
}
