//! Moving all ops of one module into another.

use super::{Edge, Module, Op, RESULT};
use crate::table::Handle;
use crate::{Attr, AttrData, Block, Name, SideTable, Type, TypeData};

/// How far the handles of a [merged](Module::merge) module have moved.
#[derive(Clone, Copy)]
pub(crate) struct Offsets {
    ops: usize,
    blocks: usize,
}

impl Offsets {
    pub fn op(self, old: Op) -> Op {
        Op::from_index(old.index() + self.ops)
    }

    pub fn block(self, old: Block) -> Block {
        Block::from_index(old.index() + self.blocks)
    }
}

#[inline(always)]
fn shift<'a, H: Handle + 'a>(handles: impl IntoIterator<Item = &'a mut H>, offset: usize) {
    handles.into_iter().for_each(|handle| *handle = H::from_index(handle.index() + offset));
}

impl Module {
    /// Takes over the ops of a module that was read from the same source. They stay in no block of this one.
    ///
    /// Gives `None`, and takes nothing, if they have an attribute that cannot be moved.
    pub(crate) fn merge(&mut self, mut other: Module) -> Option<Offsets> {
        let (mut ops, mut values, mut slots) =
            (other.ops.take(), other.values.take(), std::mem::take(&mut other.slots));
        let mut importer = Importer { from: &other, to: self, types: SideTable::new(), attrs: SideTable::new() };
        for value in &mut values {
            value.ty = importer.ty(value.ty)?;
        }
        for attr in slots.iter_mut().chain(ops.iter_mut().map(|op| &mut op.discardable)).flatten() {
            *attr = importer.attr(*attr)?;
        }

        let offsets = Offsets { ops: self.ops.len(), blocks: self.blocks.len() };
        let (old_values, old_uses) = (self.values.len(), self.uses.len());
        let (old_nestings, old_regions) = (self.nestings.len(), self.regions.len());
        for op in &mut ops {
            op.first_operand += old_uses as u32;
            op.first_result += old_values as u32;
            op.first_slot += self.slots.len() as u32;
            shift(&mut op.nesting, old_nestings);
            shift(&mut op.parent, offsets.blocks);
            shift(op.prev.iter_mut().chain(&mut op.next), offsets.ops);
        }
        for value in &mut values {
            value.owner += if value.position == RESULT { offsets.ops } else { offsets.blocks } as u32;
            shift(&mut value.first_use, old_uses);
            self.value_types |= super::values::type_bit(value.ty);
        }
        self.ops.extend(ops);
        self.values.extend(values);
        self.slots.extend(slots);
        shift(&mut other.operands, old_values);
        self.operands.append(&mut other.operands);
        self.uses.extend(other.uses.take().into_iter().map(|mut link| {
            link.user = offsets.op(link.user);
            shift(link.prev.iter_mut().chain(&mut link.next), old_uses);
            link
        }));
        self.nestings.extend(other.nestings.take().into_iter().map(|mut nesting| {
            shift(&mut nesting.regions, old_regions);
            shift(&mut nesting.successors, offsets.blocks);
            nesting
        }));
        self.regions.extend(other.regions.take().into_iter().map(|mut region| {
            shift(&mut region.parent, offsets.ops);
            shift(region.first.iter_mut().chain(&mut region.last), offsets.blocks);
            region
        }));
        self.blocks.extend(other.blocks.take().into_iter().map(|mut block| {
            shift(&mut block.arguments, old_values);
            shift(block.incoming.iter_mut().map(|Edge { branch, .. }| branch), offsets.ops);
            shift(&mut block.parent, old_regions);
            shift(block.prev.iter_mut().chain(&mut block.next), offsets.blocks);
            shift(block.first.iter_mut().chain(&mut block.last), offsets.ops);
            block
        }));
        self.created.iter_mut().zip(other.created).for_each(|(own, others)| *own |= others);
        self.created_traits |= other.created_traits;
        Some(offsets)
    }
}

/// Interns the types and attributes of one module in another.
struct Importer<'a> {
    from: &'a Module,
    to: &'a mut Module,
    types: SideTable<Type, Option<Type>>,
    attrs: SideTable<Attr, Option<Attr>>,
}

impl Importer<'_> {
    #[inline]
    fn ty(&mut self, old: Type) -> Option<Type> {
        self.types[old].or_else(|| self.new_type(old).inspect(|&new| self.types[old] = Some(new)))
    }

    #[inline]
    fn attr(&mut self, old: Attr) -> Option<Attr> {
        self.attrs[old].or_else(|| self.new_attr(old).inspect(|&new| self.attrs[old] = Some(new)))
    }

    fn import_types<'t>(&mut self, types: impl IntoIterator<Item = &'t mut Type>) -> Option<()> {
        types.into_iter().try_for_each(|ty| self.ty(*ty).map(|new| *ty = new))
    }

    fn import_attrs<'t>(&mut self, attrs: impl IntoIterator<Item = &'t mut Attr>) -> Option<()> {
        attrs.into_iter().try_for_each(|attr| self.attr(*attr).map(|new| *attr = new))
    }

    fn import_names<'t>(&mut self, names: impl IntoIterator<Item = &'t mut Name>) {
        names.into_iter().for_each(|name| *name = self.to.name(self.from.bytes(*name)));
    }

    #[inline(never)]
    fn new_type(&mut self, old: Type) -> Option<Type> {
        let mut data = self.from.type_data(old).clone();
        match &mut data {
            TypeData::Integer { .. } | TypeData::Index | TypeData::Float(_) | TypeData::None => {}
            TypeData::Function(function) => {
                self.import_types(function.inputs.iter_mut().chain(&mut function.results))?
            }
            TypeData::Vector(vector) => self.import_types([&mut vector.element])?,
            TypeData::MemRef(memref) => {
                self.import_types([&mut memref.element])?;
                self.import_attrs(memref.layout.iter_mut().chain(&mut memref.space))?;
            }
            TypeData::UnrankedMemRef { element, space: attr }
            | TypeData::Tensor(crate::TensorType { element, encoding: attr, .. }) => {
                self.import_types([element])?;
                self.import_attrs(attr)?;
            }
            TypeData::UnrankedTensor { element } | TypeData::Complex(element) => self.import_types([element])?,
            TypeData::Tuple(types) => self.import_types(types)?,
            TypeData::Opaque { dialect, body } => self.import_names([dialect, body]),
            // Only its dialect knows which handles it holds.
            TypeData::Dialect(_) => return self.to.parse_type(&self.from.show(old)).ok(),
        }
        Some(self.to.intern_type(data))
    }

    #[inline(never)]
    fn new_attr(&mut self, old: Attr) -> Option<Attr> {
        use AttrData as A;
        let mut data = self.from.attr_data(old).clone();
        match &mut data {
            A::Unit | A::AffineMap(_) | A::IntegerSet(_) | A::Strided { .. } | A::Enum(..) => {}
            A::Integer { ty, .. }
            | A::WideInteger { ty, .. }
            | A::Float { ty, .. }
            | A::Type(ty)
            | A::DenseArray { element: ty, .. } => self.import_types([ty])?,
            A::Dense(dense) => self.import_types([&mut dense.ty])?,
            A::String { text, ty } => {
                self.import_names([text]);
                self.import_types(ty)?;
            }
            A::Array(elements) => self.import_attrs(elements)?,
            A::Dictionary(entries) => {
                self.import_names(entries.iter_mut().map(|(name, _)| name));
                self.import_attrs(entries.iter_mut().map(|(_, attr)| attr))?;
            }
            A::SymbolRef(path) => self.import_names(path),
            A::Resource { ty, key } => {
                self.import_names([key]);
                self.import_types([ty])?;
            }
            A::Opaque { dialect, body, ty } => {
                self.import_names([dialect, body]);
                self.import_types(ty)?;
            }
            A::Dialect(_) | A::DenseStrings { .. } | A::Sparse { .. } => {
                return self.to.parse_attr(&self.from.show(old)).ok();
            }
            // Their text may be of any length, or depends on where it stands.
            A::Location(_) | A::Distinct { .. } => return None,
        }
        Some(self.to.intern_attr(data))
    }
}
