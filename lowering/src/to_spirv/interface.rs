//! Turns the arguments of a shader's entry function into global variables.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_dialects::abi::Access;
use spirula_dialects::spirv::{self, Decoration, InterfaceVarAbi, PointerType, StorageClass};
use spirula_ir::prelude::*;

use super::patterns::constant;

// Each decoration, with the attribute that stands for it on a variable.
const NON_WRITABLE: (Decoration, Key) = (Decoration::NonWritable, Key::new("non_writable"));
const COHERENT: (Decoration, Key) = (Decoration::Coherent, Key::new("coherent"));
const ALIASED: (Decoration, Key) = (Decoration::Aliased, Key::new("aliased"));
const RESTRICT: (Decoration, Key) = (Decoration::Restrict, Key::new("restrict"));

/// What decides how a function's buffers are decorated.
#[derive(Clone, Copy)]
pub(super) struct Sharing {
    /// Threads may wait for each other's writes.
    pub needs_coherence: bool,
    /// Two bindings may be the same memory.
    pub is_aliased: bool,
}

impl Sharing {
    /// A barrier makes writes visible to other threads only in a `Coherent` buffer, and whether a
    /// driver may reorder the accesses to two buffers is up to `Aliased` and `Restrict`.
    fn decorations(self, access: Access) -> Vec<(Decoration, Key)> {
        let may_change = access.write || self.is_aliased;
        let all = [
            (NON_WRITABLE, !may_change),
            (COHERENT, may_change && self.needs_coherence),
            (if self.is_aliased { ALIASED } else { RESTRICT }, true),
        ];
        all.into_iter().filter_map(|(decoration, applies)| applies.then_some(decoration)).collect()
    }
}

/// What a module declares.
pub(super) struct Declared {
    pub symbols: SymbolTable,
    /// The results of [`Declared::variable_type`], as kernels mostly take alike buffers.
    types: FxHashMap<(Type, StorageClass, SmallVec<[Decoration; 2]>), Type>,
}

impl Declared {
    pub fn new(m: &Module, module: spirv::SpirvModule) -> Self {
        Self { symbols: SymbolTable::new(m, module), types: FxHashMap::default() }
    }

    /// The type of a variable with these decorations, if `pointer` leads to a struct that can have a layout.
    fn variable_type(&mut self, m: &mut Module, pointer: PointerType, all: &[(Decoration, Key)]) -> Option<Type> {
        // NVIDIA's driver applies what one variable says of its memory to all those of its type. So the
        // members say it too, and buffers that differ never share a type.
        let of_members = all.iter().map(|it| it.0).filter(|it| [NON_WRITABLE.0, COHERENT.0].contains(it)).collect();
        let unknown = match self.types.entry((pointer.pointee, pointer.storage, of_members)) {
            Entry::Occupied(known) => return Some(*known.get()),
            Entry::Vacant(unknown) => unknown,
        };
        let laid_out = spirv::with_layout(m, pointer.pointee)?;
        let mut block = m.type_as::<spirv::StructType>(laid_out)?.clone();
        for member in &mut block.members {
            for &decoration in &unknown.key().2 {
                if !member.has(decoration) {
                    member.decorations.push((decoration, None));
                }
            }
        }
        let block = m.dialect_type(block);
        Some(*unknown.insert(spirv::pointer_to(m, block, pointer.storage)))
    }
}

/// Declares a variable before `function` for each pointer argument, and one for each set of other
/// arguments that share a binding, or that are push constants. Those are laid out in order.
pub(super) fn bind_arguments(
    m: &mut Module,
    function: spirv::Func,
    declared: &mut Declared,
    sharing: Sharing,
) -> Result<()> {
    let entry = m.body(function);
    let b = &mut Builder::new(m, m.start_of(entry), m.loc(function));
    let mut blocks: Vec<(InterfaceVarAbi, usize, Values)> = Vec::new();
    for (position, argument) in Values::from_slice(b.arguments(entry)).into_iter().enumerate() {
        let abi = spirv::interface_var_abi(b, function, position);
        let abi = abi
            .ok_or_else(|| b.op_error(function, format!("needs a 'spirv.interface_var_abi' on argument {position}")))?;
        let Some(pointer) = spirv::as_pointer(b, b.ty(argument)) else {
            match blocks.iter_mut().find(|(other, ..)| shares_block(*other, abi)) {
                Some((.., members)) => members.push(argument),
                None => blocks.push((abi, position, Values::from_elem(argument, 1))),
            }
            continue;
        };
        let is_buffer = pointer.storage == StorageClass::StorageBuffer;
        let decorations =
            if is_buffer { sharing.decorations(Access::through_pointer(b, argument)) } else { Vec::new() };
        let address = declare(b, function, declared, position, abi, pointer, &decorations)?;
        b.replace_all_uses(argument, address);
    }
    for (abi, position, members) in blocks {
        let (types, storage) = (b.types_of(&members), abi.storage_class.unwrap_or(StorageClass::StorageBuffer));
        let block = PointerType { pointee: spirv::struct_of(b, &types), storage };
        let decorations: &[_] = if storage == StorageClass::StorageBuffer { &[NON_WRITABLE] } else { &[] };
        let address = declare(b, function, declared, position, abi, block, decorations)?;
        for (index, member) in (0..).zip(members) {
            if b.is_used(member) {
                let index = constant(b, Type::I32, index);
                let pointer = spirv::AccessChain::build(b, address, &[index]).component_ptr(b);
                let value = spirv::Load::build(b, pointer).value(b);
                b.replace_all_uses(member, value);
            }
        }
    }
    b.retain_arguments(entry, |_| false);
    b.remove_attr(function, function::ARG_ATTRS);
    b.set_signature(function, &[], &[]);
    Ok(())
}

fn shares_block(a: InterfaceVarAbi, b: InterfaceVarAbi) -> bool {
    a == b || [a, b].iter().all(|abi| abi.storage_class == Some(StorageClass::PushConstant))
}

/// Declares the variable for the argument at `position`, and builds its address.
fn declare(
    b: &mut Builder,
    function: spirv::Func,
    declared: &mut Declared,
    position: usize,
    abi: InterfaceVarAbi,
    pointer: PointerType,
    decorations: &[(Decoration, Key)],
) -> Result<Value> {
    let ty = declared.variable_type(b, pointer, decorations).ok_or_else(|| {
        b.op_error(function, format!("needs argument {position} to be a number, or point to a struct of numbers"))
    })?;
    let wanted = format!("{}_arg_{position}", b.str(function.sym_name(b)));
    let wanted = b.name(wanted);
    let variable = b.at(Point::Before(function.0), |b| spirv::GlobalVariable::build(b, wanted, ty));
    let name = declared.symbols.insert(b, variable);
    if pointer.storage != StorageClass::PushConstant {
        for (key, number) in [(key!("descriptor_set"), abi.descriptor_set), (key!("binding"), abi.binding)] {
            let number = b.int_attr(Type::I32, number);
            b.set_attr(variable, key, number);
        }
    }
    decorations.iter().for_each(|&(_, key)| b.set_attr(variable, key, Attr::UNIT));
    Ok(spirv::AddressOf::build(b, name, ty).pointer(b))
}
