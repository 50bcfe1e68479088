//! What each op that holds no control flow becomes.

use rustc_hash::FxHashSet;
use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::interfaces::RegionFlow;
use spirula_dialects::linalg::Structured;
use spirula_dialects::memref::{self, MemRefBuild, Slice};
use spirula_dialects::{bufferization, func, scf, shapes, tensor, ub, vector};
use spirula_ir::prelude::*;
use spirula_ir::rewrite::Effects;

use super::buffers::{allocate, buffer_type, duplicate, dynamic_sizes, is_plain};
use super::liveness::{Mention, Scope, is_size_query, slice_of};
use super::{Bufferizer, Residence};
use crate::tensors::constants::define_global;
use crate::tensors::generic::{is_elementwise_map, overwrites};
use crate::tensors::{has_tensors, marks};

impl Bufferizer {
    /// Rewrites one op. The builder stands before it.
    pub(super) fn op(&mut self, b: &mut Builder, scope: &Scope, op: Op) -> Result<()> {
        let flow = RegionFlow::of(b, op);
        match b.kind(op) {
            _ if flow == Some(RegionFlow::Choice) => return self.choice(b, scope, op),
            memref::AllocaScope::KIND => return self.choice(b, scope, op),
            _ if !has_tensors(b, op) => return self.op_regions(b, op),
            _ if flow == Some(RegionFlow::Counted) => return self.counted_loop(b, scope, op),
            _ if flow == Some(RegionFlow::While) => return self.while_loop(b, scope, op),
            scf::Forall::KIND => return self.forall(b, scope, scf::Forall(op)),
            func::Call::KIND | func::CallIndirect::KIND => self.call(b, scope, op),
            vector::TransferRead::KIND | vector::Gather::KIND => b.set_operand(op, 0, self.buffer(b.operand(op, 0))),
            vector::TransferWrite::KIND | vector::Scatter::KIND => self.vector_write(b, scope, op, op),
            vector::Mask::KIND => {
                let (write, end) = (b.first_op(b.body(op)), b.last_op(b.body(op)));
                let (write, end) = write.zip(end).filter(|it| it.0 != it.1).ok_or_else(|| refusal(b, op))?;
                b.set_operands(end, &[]);
                self.vector_write(b, scope, op, write);
            }
            _ => match Structured::of(b, op) {
                Some(structured) => return self.structured(b, scope, op, &structured),
                None => {
                    self.replace(b, scope, op)?;
                    b.erase(op);
                }
            },
        }
        Ok(())
    }

    /// Builds the ops on buffers that do the work of an op on tensors.
    fn replace(&mut self, b: &mut Builder, scope: &Scope, op: Op) -> Result<()> {
        let (operands, result) = (Values::from(b.operands(op)), b.results(op).get(0));
        let replace_result = |b: &mut Builder, value| b.replace_all_uses(b.result(op, 0), value);
        match (b.kind(op), &operands[..], result) {
            (tensor::Dim::KIND | tensor::Rank::KIND, &[source, ..], _) => {
                let size = size_of(b, op, self.buffer(source));
                replace_result(b, size);
            }
            (tensor::Extract::KIND, [source, indices @ ..], _) => {
                let element = b.load(self.buffer(*source), indices);
                replace_result(b, element);
            }
            (tensor::Insert::KIND, [element, dest, indices @ ..], Some(result)) => {
                let place = self.updatable(b, scope, *dest, op, 1);
                b.store(*element, place.buffer, indices);
                self.bind(result, place);
            }
            (tensor::InsertSlice::KIND, &[source, dest, ..], Some(result)) => {
                let is_free = self.is_in_its_slice(b, op) || self.can_overwrite(b, scope, dest, |_, _| true);
                let place = if is_free { self.place(dest).clone() } else { self.fresh_place(b, scope, dest, true) };
                if place.storage != self.place(source).storage || !self.is_in_its_slice(b, op) {
                    self.write_slice(b, op, &place);
                }
                self.bind(result, place);
            }
            (tensor::ExtractSlice::KIND, &[source, ..], Some(result)) => {
                let buffer = subview(b, op, self.buffer(source));
                self.bind(
                    result,
                    Residence { buffer, part_of: Some((source, slice_of(b, op))), storage: self.place(source).storage },
                );
            }
            (tensor::Cast::KIND, &[source], Some(result)) => self.cast(b, source, result),
            (tensor::ExpandShape::KIND | tensor::CollapseShape::KIND | tensor::Reshape::KIND, _, Some(result)) => {
                self.reshape(b, scope, op, result);
            }
            (tensor::Empty::KIND | tensor::FromElements::KIND | ub::Poison::KIND, _, Some(result)) => {
                let buffer = allocate_for(b, op, result);
                self.bind_owned(result, buffer, scope.block);
            }
            (arith::Constant::KIND, _, Some(result)) => self.constant(b, op, result)?,
            (bufferization::ToTensor::KIND, &[source], Some(result)) => {
                let is_strided = b.shape(b.ty(source)).is_none() || shapes::strides(b, b.ty(source)).is_some();
                if is_strided && !may_be_written_while_in_use(b, op, result) {
                    self.bind_read_only(result, source);
                } else {
                    let copy = duplicate(b, source);
                    self.bind_owned(result, copy, scope.block);
                }
            }
            (bufferization::ToBuffer::KIND, &[source], Some(result)) => {
                let buffer = self.expose_buffer(b, scope, source, result);
                replace_result(b, buffer);
            }
            (bufferization::MaterializeInDestination::KIND, &[source, dest], None) => {
                memref::Copy::build(b, self.buffer(source), dest);
            }
            _ => return Err(refusal(b, op)),
        }
        Ok(())
    }

    fn structured(&mut self, b: &mut Builder, scope: &Scope, op: Op, structured: &Structured) -> Result<()> {
        let (mut operands, first_output) = (Values::from(b.operands(op)), structured.inputs.len());
        let mut updated = Vec::<Residence>::new();
        for position in first_output..first_output + b.results(op).len() {
            let (dest, map) = (operands[position], &structured.maps[position]);
            // An input may be the destination itself, if each element is read just before it is written.
            let is_harmless = |alias: Value, at: Mention| {
                let reads_in_step = || {
                    self.buffer(alias) == self.buffer(dest)
                        && structured.maps[at.position] == *map
                        && is_elementwise_map(map)
                };
                at.user == op && (at.position >= first_output || reads_in_step())
            };
            let is_taken = updated.iter().any(|place| place.storage == self.place(dest).storage);
            let is_read = !overwrites(b, structured, position);
            updated.push(match !is_taken && self.can_overwrite(b, scope, dest, is_harmless) {
                true => self.place(dest).clone(),
                false => self.fresh_place(b, scope, dest, is_read),
            });
        }
        let mut outputs = updated.iter();
        for (position, operand) in operands.iter_mut().enumerate().filter(|it| b.is_tensor(b.ty(*it.1))) {
            let output = (position >= first_output).then(|| outputs.next()).flatten();
            *operand = output.unwrap_or(self.place(*operand)).buffer;
        }
        b.set_operands(op, &operands);
        self.op_regions(b, op)?;
        b.results(op).zip(updated).for_each(|(result, place)| self.bind(result, place));
        b.reset_results(op, &[]);
        marks::note_disjoint_operands(b, op);
        Ok(())
    }

    /// `write` is a transfer or a scatter, and `op` is that or the mask around it.
    fn vector_write(&mut self, b: &mut Builder, scope: &Scope, op: Op, write: Op) {
        let position = usize::from(b.is::<vector::TransferWrite>(write));
        let place = self.updatable(b, scope, b.operand(write, position), write, position);
        b.set_operand(write, position, place.buffer);
        self.bind(b.result(op, 0), place);
        [op, write].into_iter().for_each(|op| b.reset_results(op, &[]));
    }

    /// Whether what an op inserts was computed in that very slice of its destination.
    pub(super) fn is_in_its_slice(&self, m: &Module, insertion: Op) -> bool {
        let [source, dest] = [0, 1].map(|position| self.place(m.operand(insertion, position)));
        let is_target =
            |(whole, slice): &(Value, Slice)| self.buffer(*whole) == dest.buffer && *slice == slice_of(m, insertion);
        source.storage == dest.storage && source.part_of.as_ref().is_some_and(is_target)
    }

    /// Copies what an op inserts to its slice of `dest`.
    pub(super) fn write_slice(&self, b: &mut Builder, insertion: Op, dest: &Residence) {
        let source = self.place(b.operand(insertion, 0));
        let staged = (source.storage == dest.storage).then(|| duplicate(b, source.buffer));
        let target = subview(b, insertion, dest.buffer);
        memref::Copy::build(b, staged.unwrap_or(source.buffer), target);
        staged.into_iter().for_each(|staged| b.dealloc(staged));
    }

    fn cast(&mut self, b: &mut Builder, source: Value, result: Value) {
        let (buffer, shape) = (self.buffer(source), b.shape(b.ty(result)).map(Ints::from_slice));
        let ty = b.ty(buffer);
        let (element, space) = (b.element_type(ty), b.memory_space(ty));
        // What a block owns whole is row-major, even while its type does not say so.
        let is_row_major =
            self.place(source).part_of.is_none() && self.storages[self.place(source).storage].owned.is_some();
        let ty = match (shape, b.as_memref(ty).map(|memref| memref.layout)) {
            (None, _) => b.unranked_memref_type(element, space),
            (Some(shape), Some(layout)) => b.memref_type(&shape, element, layout, space),
            (Some(shape), None) => {
                let open = shapes::Strides { offset: DYNAMIC, strides: Ints::from_elem(DYNAMIC, shape.len()) };
                memref::view_type(b, ty, &shape, (!is_row_major).then_some(open))
            }
        };
        let view = b.memref_cast(buffer, ty);
        self.bind_view(result, view, source);
    }

    /// A view where strides can describe the new shape, and otherwise a view of a copy.
    fn reshape(&mut self, b: &mut Builder, scope: &Scope, op: Op, result: Value) {
        let source = b.operand(op, 0);
        let mut place = self.place(source).clone();
        let is_viewable = match b.kind(op) {
            tensor::ExpandShape::KIND => true,
            tensor::CollapseShape::KIND => can_collapse(b, place.buffer, &shapes::groups(b, op)),
            _ => is_plain(b, place.buffer) && b.shape(b.ty(place.buffer)).is_some(),
        };
        if !is_viewable {
            place = self.fresh_place(b, scope, source, true);
        }
        let ty = b.ty(result);
        let (ty, buffer) = (buffer_type(b, ty), place.buffer);
        place.buffer = match b.kind(op) {
            tensor::ExpandShape::KIND => {
                let sizes = tensor::ExpandShape(op).mixed_output_shape(b);
                let (shape, groups) = (Ints::from_slice(b.shape(ty).unwrap_or_default()), shapes::groups(b, op));
                memref::expand_shape(b, buffer, &groups, &shape, &sizes)
            }
            tensor::CollapseShape::KIND => {
                let groups = shapes::groups(b, op);
                memref::collapse_shape(b, buffer, &groups)
            }
            _ => {
                let list = self.buffer(b.operand(op, 1));
                let staged = (!is_plain(b, list)).then(|| duplicate(b, list));
                let view = memref::Reshape::build(b, buffer, staged.unwrap_or(list), ty).result(b);
                staged.into_iter().for_each(|staged| b.dealloc(staged));
                view
            }
        };
        self.bind(result, place);
    }

    fn constant(&mut self, b: &mut Builder, op: Op, result: Value) -> Result<()> {
        let (value, ty) = (arith::Constant(op).value(b), b.ty(result));
        let (ty, table) = (buffer_type(b, ty), b.enclosing_symbol_table(op).ok_or_else(|| refusal(b, op))?);
        let name = *self.globals.entry((table, value)).or_insert_with(|| {
            let name = self.symbols.of(b, table).unused_name(b, "__constant");
            let global = b.at(b.start_of(b.body(table)), |b| define_global(b, name, ty, value));
            self.symbols.of(b, table).insert(b, global)
        });
        let buffer = memref::GetGlobal::build(b, name, ty).result(b);
        self.bind_read_only(result, buffer);
        Ok(())
    }

    /// The buffer is freed at the end of the block, unless the program may keep or free it.
    fn expose_buffer(&mut self, b: &mut Builder, scope: &Scope, source: Value, result: Value) -> Value {
        let ty = b.ty(result);
        let is_kept = may_escape(b, result);
        let mut buffer = self.hand_over(b, scope, source, |_| true);
        if !memref::are_cast_compatible(b, b.ty(buffer), ty) && b.ty(buffer) != ty {
            let sizes = dynamic_sizes(b, buffer);
            let other = allocate(b, ty, &sizes);
            memref::Copy::build(b, buffer, other);
            b.dealloc(std::mem::replace(&mut buffer, other));
        }
        if !is_kept {
            b.at(b.before_terminator(scope.block), |b| b.dealloc(buffer));
        }
        b.memref_cast(buffer, ty)
    }
}

/// Whether any memory may be written or freed between `definition` and the last use of its tensor or of a view of that.
fn may_be_written_while_in_use(m: &Module, definition: Op, tensor: Value) -> bool {
    use tensor::{Cast, CollapseShape, ExpandShape, ExtractSlice, Reshape};
    let (mut views, mut users) = (vec![tensor], FxHashSet::default());
    while let Some(view) = views.pop() {
        for user in m.users(view) {
            if matches!(
                m.kind(user),
                Cast::KIND | CollapseShape::KIND | ExpandShape::KIND | ExtractSlice::KIND | Reshape::KIND
            ) {
                views.push(m.result(user, 0));
            }
            let mut around = std::iter::once(user).chain(m.ancestors(user));
            users.extend(around.find(|&op| m.parent_block(op) == m.parent_block(definition)));
        }
    }
    let later = std::iter::successors(m.next_op(definition), |&op| m.next_op(op));
    let mut in_use = later.take_while(|op| users.remove(op) || !users.is_empty());
    in_use.any(|op| m.may_have(op, Effects::WRITE))
}

fn refusal(m: &Module, op: Op) -> Diagnostic {
    m.op_error(op, "cannot be bufferized")
}

/// The slice of `buffer` that an op extracts or inserts.
fn subview(b: &mut Builder, op: Op, buffer: Value) -> Value {
    let dropped = tensor::dropped_dims(b, op);
    Slice::of(b, op).subview(b, buffer, &dropped)
}

/// The buffer of an op that makes a tensor from no other.
fn allocate_for(b: &mut Builder, op: Op, result: Value) -> Value {
    let (operands, ty) = (Values::from(b.operands(op)), b.ty(result));
    let shape = b.shape(ty).map_or(Ints::from_elem(0, 1), Ints::from_slice);
    let (element, ty) = (b.element_type(ty), buffer_type(b, ty));
    let sizes = match b.is::<tensor::Empty>(op) {
        true => operands.clone(),
        false => shape.iter().filter(|&&size| size == DYNAMIC).map(|_| b.const_index(0)).collect(),
    };
    let ranked = b.memref_type(&shape, element, None, None);
    let buffer = allocate(b, ranked, &sizes);
    if b.is::<tensor::FromElements>(op) {
        for (element, position) in operands.into_iter().zip(vector::positions(&shape)) {
            let indices: Values = position.into_iter().map(|index| b.const_index(index)).collect();
            b.store(element, buffer, &indices);
        }
    }
    b.memref_cast(buffer, ty)
}

/// Whether the elements of each group of dimensions are known to be evenly spaced.
fn can_collapse(m: &Module, buffer: Value, groups: &[std::ops::Range<usize>]) -> bool {
    let ty = m.ty(buffer);
    let (Some(shape), Some(layout)) = (m.shape(ty), shapes::strides(m, ty)) else { return false };
    let is_even = |group: &std::ops::Range<usize>| {
        let proper: Vec<usize> = group.clone().filter(|&dim| shape[dim] != 1).collect();
        proper.windows(2).all(|pair| {
            let outer = layout.strides[pair[0]];
            outer != DYNAMIC && outer == shapes::times(layout.strides[pair[1]], shape[pair[1]])
        })
    };
    m.is_row_major(ty) || groups.iter().all(is_even)
}

/// Whether a buffer, or a view of it, may be freed or outlive its block.
fn may_escape(m: &Module, buffer: Value) -> bool {
    m.users(buffer).any(|user| {
        let keeps = |result: Value| {
            let is_view = memref::view_source(m, result) == Some(buffer);
            m.is_memref(m.ty(result)) && (!is_view || may_escape(m, result))
        };
        let stores_it = m.is::<memref::Store>(user) && m.operand(user, 0) == buffer;
        let is_external = |callee: Op| !m.has_body(callee);
        let callee = m.cast::<func::Call>(user).and_then(|call| SymbolTables::new().lookup(m, user, &[call.callee(m)]));
        let may_free =
            m.has(user, Traits::FREES) || m.is::<func::CallIndirect>(user) || callee.is_some_and(|it| !is_external(it));
        m.has(user, Traits::TERMINATOR) || stores_it || may_free || m.results(user).any(keeps)
    })
}

/// The size or rank that `query` asks for. The buffer may be freed by then, and a region may become a
/// kernel, which cannot be given a freed buffer. So a query in a region is answered outside it.
fn size_of(b: &mut Builder, query: Op, buffer: Value) -> Value {
    let is_hoisted = is_size_query(b, query) && b.defining_block(buffer) != b.parent_block(query);
    let point = if is_hoisted { b.after_definition(buffer) } else { b.point };
    b.at(point, |b| {
        let Some(&index) = b.operands(query).get(1) else { return memref::Rank::build(b, buffer).result(b) };
        let index = b.constant_int(index).filter(|_| is_hoisted).map_or(index, |dim| b.const_index(dim));
        memref::Dim::build(b, buffer, index).result(b)
    })
}
