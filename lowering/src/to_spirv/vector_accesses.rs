//! `spirv-vectorize-accesses`: loads and stores four neighbouring elements at once.
//!
//! ```text
//! %x : array<f32>                        %x : array<vector<4xf32>>
//! %a = Load %x[%i]                       %v = Load %x[%i >> 2]
//! %b = Load %x[%i + 1]   ...        =>   %a = CompositeExtract %v[0]   ...
//! ```
//!
//! A shader's variable has one type, so this is done only where it takes in all of a variable's accesses. That also
//! leaves no access to a part of a vector, which may lie past the end of a buffer or race with a neighbour.

use rustc_hash::FxHashMap;
use spirula_dialects::spirv::{self, ArrayType, PointerType, RuntimeArrayType, StorageClass, StructType};
use spirula_ir::prelude::*;

use super::patterns::{binary, constant, extract};
use crate::analysis::alignment::Alignments;

const LANES: usize = spirula_dialects::spirv::VECTOR_ACCESS_LANES;

/// An index as a value plus a constant that is not negative.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Index {
    base: Option<Value>,
    offset: i64,
}

impl Index {
    fn of(m: &Module, index: Value) -> Index {
        let small = |value| m.constant_int(value).filter(|number| (0..1 << 24).contains(number));
        let (mut base, mut offset) = (index, 0);
        while let Some(add) = m.defined_by::<spirv::IAdd>(base)
            && let Some(term) = small(m.operand(add, 1)).filter(|_| offset < 1 << 30)
        {
            (base, offset) = (m.operand(add, 0), offset + term);
        }
        small(base).map_or(Index { base: Some(base), offset }, |rest| Index { base: None, offset: offset + rest })
    }

    fn lane(self) -> usize {
        self.offset as usize % LANES
    }

    /// The index of the first lane of its vector.
    fn start(self) -> Index {
        Index { offset: self.offset - self.lane() as i64, ..self }
    }

    /// Its vector's index, as a number of type `ty`.
    fn of_vector(self, b: &mut Builder, ty: Type) -> Value {
        let offset = self.offset / LANES as i64;
        let Some(base) = self.base else { return constant(b, ty, offset) };
        let vectors = in_vectors(b, base);
        if offset == 0 {
            return vectors;
        }
        let offset = constant(b, ty, offset);
        binary::<spirv::IAdd>(b, vectors, offset)
    }
}

fn in_vectors(b: &mut Builder, elements: Value) -> Value {
    let places = constant(b, b.ty(elements), LANES.ilog2().into());
    binary::<spirv::ShiftRightArithmetic>(b, elements, places)
}

/// Loads, or stores, that become one.
struct Group {
    start: Index,
    /// Each op with its lane, in program order.
    members: Vec<(Op, usize)>,
}

impl Group {
    fn has(&self, lane: usize) -> bool {
        self.members.iter().any(|member| member.1 == lane)
    }

    fn is_whole(&self) -> bool {
        (0..LANES).all(|lane| self.has(lane))
    }
}

/// A variable whose accesses may all become those of vectors.
#[derive(Default)]
struct Candidate {
    addresses: Vec<Op>,
    chains: Vec<Op>,
    /// The loads and stores of cooperative matrices, which take a pointer to vectors as well.
    transfers: Vec<Op>,
    groups: Vec<Group>,
    /// The groups that the next load or store may join, by their start and whether they store.
    open: FxHashMap<(Index, bool), usize>,
    /// The count of [`group_accesses`] for which `open` holds.
    stretch: usize,
}

impl Candidate {
    /// A load moves up to the first of its group, and a store down to the last. Neither may pass an access that could
    /// meet it, so a group ends at any that is not known to be to another vector.
    fn add(&mut self, op: Op, index: Index, is_store: bool) {
        let start = index.start();
        self.open.retain(|&(other, stores), _| match other == start {
            true => stores == is_store,
            false => other.base == start.base || !(stores || is_store),
        });
        let key = (start, is_store);
        let joined = self.open.get(&key).copied().filter(|&it| !(is_store && self.groups[it].has(index.lane())));
        let group = joined.unwrap_or_else(|| {
            self.groups.push(Group { start, members: Vec::new() });
            self.groups.len() - 1
        });
        self.open.insert(key, group);
        self.groups[group].members.push((op, index.lane()));
    }
}

/// Rewrites the variables of a shader that share their memory with no other.
pub(super) fn vectorize_accesses(m: &mut Module, module: spirv::SpirvModule) {
    let mut candidates = find_candidates(m, module);
    if candidates.is_empty() {
        return;
    }
    group_accesses(m, module, &mut candidates);
    for variable in m.children(module).filter_map(|op| m.cast::<spirv::GlobalVariable>(op)).collect::<Vec<_>>() {
        let Some(candidate) = candidates.get(&variable.sym_name(m)) else { continue };
        if !candidate.groups.is_empty()
            && candidate.groups.iter().all(Group::is_whole)
            && let PointerType { pointee, storage } = variable.pointer(m)
            && let Some(pointee) = with_vectors(m, pointee)
        {
            let ty = spirv::pointer_to(m, pointee, storage);
            let attr = m.type_attr(ty);
            m.set_attr(variable, key!("type"), attr);
            candidate.addresses.iter().for_each(|&address| m.set_type(m.result(address, 0), ty));
            rewrite(m, candidate);
        }
    }
}

fn is_transfer(m: &Module, op: Op) -> bool {
    matches!(m.kind(op), spirv::KhrCooperativeMatrixLoad::KIND | spirv::KhrCooperativeMatrixStore::KIND)
}

fn last_operand(m: &Module, op: Op) -> Value {
    *m.operands(op).last().expect("it takes a pointer")
}

/// The variables that are only loaded and stored, at a known lane of a vector.
fn find_candidates(m: &Module, module: spirv::SpirvModule) -> FxHashMap<Name, Candidate> {
    let (mut alignments, mut found) = (Alignments::default(), FxHashMap::<Name, Option<Candidate>>::default());
    let variables = m.children(module).filter_map(|op| m.cast::<spirv::GlobalVariable>(op));
    found.extend(variables.filter(|&it| m.attr(it, key!("aliased")).is_some()).map(|it| (it.sym_name(m), None)));
    let mut is_aligned = |number: Value| alignments.of(m, number) >= LANES as u32;
    for address in m.find_all::<spirv::AddressOf>(module.0) {
        let mut take_in = |mut candidate: Candidate| {
            let storage = spirv::as_pointer(m, m.ty(address.pointer(m)))?.storage;
            matches!(storage, StorageClass::StorageBuffer | StorageClass::Workgroup).then_some(())?;
            for chain in m.users(address.pointer(m)) {
                let pointer = m.cast::<spirv::AccessChain>(chain)?.component_ptr(m);
                let index = Index::of(m, last_operand(m, chain));
                (m.is_scalar(spirv::pointee(m, m.ty(pointer))?) && index.base.is_none_or(&mut is_aligned))
                    .then_some(())?;
                for user in m.users(pointer) {
                    if is_transfer(m, user) && index.lane() == 0 && is_aligned(last_operand(m, user)) {
                        candidate.transfers.push(user);
                    } else {
                        (m.is::<spirv::Load>(user) || m.is::<spirv::Store>(user)).then_some(())?;
                    }
                }
                candidate.chains.push(chain);
            }
            candidate.addresses.push(address.0);
            Some(candidate)
        };
        let entry = found.entry(address.variable(m)).or_insert_with(|| Some(Candidate::default()));
        *entry = entry.take().and_then(&mut take_in);
    }
    found.into_iter().filter_map(|(name, candidate)| Some((name, candidate?))).collect()
}

/// Groups accesses within each stretch of code that has no control flow and no other effects.
fn group_accesses(m: &Module, module: spirv::SpirvModule, candidates: &mut FxHashMap<Name, Candidate>) {
    let mut stretch = 0;
    for op in m.descendants(module) {
        let is_store = m.is::<spirv::Store>(op);
        if !is_store && !m.is::<spirv::Load>(op) {
            let is_plain = m.has(op, Traits::NO_EFFECTS) && m.regions(op).is_empty() && !m.has(op, Traits::TERMINATOR);
            stretch += usize::from(!is_plain);
        } else if let Some(chain) = m.defined_by::<spirv::AccessChain>(m.operand(op, 0))
            && let Some(address) = m.defined_by::<spirv::AddressOf>(chain.base_ptr(m))
            && let Some(candidate) = candidates.get_mut(&address.variable(m))
        {
            if std::mem::replace(&mut candidate.stretch, stretch) != stretch {
                candidate.open.clear();
            }
            candidate.add(op, Index::of(m, last_operand(m, chain.0)), is_store);
        }
    }
}

/// An array of numbers, or a block of just that, as one of vectors.
fn with_vectors(m: &mut Module, ty: Type) -> Option<Type> {
    let vector_of = |m: &mut Module, element: Type| {
        let is_narrow = m.is_scalar(element) && matches!(m.bit_width(element), Some(8 | 16 | 32));
        is_narrow.then(|| m.vector_type(&[LANES as i64], element))
    };
    let is_dense = |m: &Module, element, stride: u32| stride == 0 || m.bit_width(element) == Some(stride * 8);
    let lanes = LANES as u32;
    if let Some(&ArrayType { element, count, length: None, stride }) = m.type_as(ty) {
        let vector = vector_of(m, element).filter(|_| count.is_multiple_of(lanes) && is_dense(m, element, stride))?;
        Some(spirv::array_of(m, vector, count / lanes, stride * lanes))
    } else if let Some(&RuntimeArrayType { element, stride }) = m.type_as(ty) {
        let vector = vector_of(m, element).filter(|_| is_dense(m, element, stride))?;
        Some(spirv::runtime_array_of(m, vector, stride * lanes))
    } else {
        let mut block = m.type_as::<StructType>(ty)?.clone();
        let [member @ spirv::Member { offset: Some(0), .. }] = &mut block.members[..] else { return None };
        member.ty = with_vectors(m, member.ty)?;
        Some(m.dialect_type(block))
    }
}

/// Points an access at the vector that starts at `start`, and gives that vector's type.
fn redirect(b: &mut Builder, access: Op, start: Index) -> Type {
    let chain = b.defining_op(b.operand(access, 0)).expect("it was found through its chain");
    let mut operands = Values::from_slice(b.operands(chain));
    let index = operands.pop().expect("it has an index");
    operands.push(start.of_vector(b, b.ty(index)));
    let pointer = spirv::AccessChain::build(b, operands[0], &operands[1..]).component_ptr(b);
    b.set_operand(access, 0, pointer);
    spirv::pointee(b, b.ty(pointer)).expect("it is a pointer")
}

fn rewrite(m: &mut Module, candidate: &Candidate) {
    for Group { start, members } in &candidate.groups {
        let (first, last) = (members[0].0, members[members.len() - 1].0);
        if m.is::<spirv::Load>(first) {
            let b = &mut Builder::before(m, first);
            let (ty, load) = (redirect(b, first, *start), b.clone_op(first, &mut Mapping::new()));
            let vector = b.result(load, 0);
            b.set_type(vector, ty);
            let lanes: Values = (0..LANES).map(|lane| extract(b, vector, lane)).collect();
            members.iter().for_each(|&(op, lane)| m.replace(op, &[lanes[lane]]));
        } else {
            let b = &mut Builder::before(m, last);
            let mut lanes = [b.operand(last, 1); LANES];
            members.iter().for_each(|&(op, lane)| lanes[lane] = b.operand(op, 1));
            let ty = redirect(b, last, *start);
            let vector = b.create_value(spirv::CompositeConstruct::DEF, &lanes, ty);
            b.set_operand(last, 1, vector);
            members[..members.len() - 1].iter().for_each(|&(op, _)| m.erase(op));
        }
    }
    for &transfer in &candidate.transfers {
        let b = &mut Builder::before(m, transfer);
        let chain = b.defining_op(b.operand(transfer, 0)).expect("it was found through its chain");
        redirect(b, transfer, Index::of(b, last_operand(b, chain)));
        let stride = in_vectors(b, last_operand(b, transfer));
        b.set_operand(transfer, b.operands(transfer).len() - 1, stride);
    }
    // The indices of single lanes go with their chains.
    let mut unused = candidate.chains.clone();
    while let Some(op) = unused.pop() {
        if !m.is_erased(op) && m.is_dead(op) {
            unused.extend(m.operands(op).iter().filter_map(|&operand| m.defining_op(operand)));
            m.erase(op);
        }
    }
}
