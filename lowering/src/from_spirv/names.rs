//! What a shader's source calls its buffers, push constants and specialization constants.

use spirula_dialects::abi::{Label, ScalarType, SpecConstant};
use spirula_dialects::spirv::{self, StructType};
use spirula_ir::prelude::*;

/// The entries of one of the tables that the reader leaves on a module.
fn entries(m: &Module, module: Option<Op>, table: Key) -> impl Iterator<Item = &[Attr]> {
    let entries = module.and_then(|module| m.as_array(m.attr(module, table)?));
    entries.into_iter().flatten().filter_map(|&entry| m.as_array(entry))
}

fn text(m: &Module, name: Attr) -> Option<String> {
    m.as_string(name).map(|name| m.str(name).to_owned()).filter(|name| !name.is_empty())
}

fn is_signed(m: &Module, ty: Type) -> bool {
    m.signedness(ty) == Some(Signedness::Signed)
}

pub fn spec_constants(m: &Module, module: spirv::SpirvModule) -> Vec<SpecConstant> {
    let describe = |entry: &[Attr]| {
        let &[id, name, value] = entry else { return None };
        let (id, name, ty) = (m.as_int(id)? as u32, text(m, name), m.attr_type(value)?);
        Some(SpecConstant {
            id,
            name,
            ty: ScalarType::of(m, ty)?,
            is_signed: is_signed(m, ty),
            default: m.scalar_bits(value)? as u64,
        })
    };
    let mut constants: Vec<_> = entries(m, Some(module.0), spirv::FROZEN_CONSTANTS).filter_map(describe).collect();
    constants.sort_by_key(|constant| constant.id);
    constants
}

/// The names in and around one global variable.
#[derive(Clone, Copy)]
pub struct Names<'m>(pub &'m Module, pub spirv::GlobalVariable);

impl Names<'_> {
    /// The variable's own. The reader makes one up where the binary has none.
    pub fn variable(self) -> Option<String> {
        Some(self.0.symbol_text(self.1).to_owned()).filter(|name| !name.starts_with("spirv_var_"))
    }

    /// That of a struct at position 0, and those of its members after it.
    fn of_struct(self, ty: Type, position: usize) -> Option<String> {
        let m = self.0;
        let mut structs = entries(m, m.parent_op(self.1), spirv::STRUCT_NAMES);
        let entry = structs.find(|entry| entry.first().and_then(|&own| TypeAttr::read(m, own)) == Some(ty))?;
        text(m, *entry.get(1 + position)?)
    }

    /// A buffer goes by its variable, its only member and its block.
    pub fn buffer(self, block: Type, element: Type) -> Label {
        let has_one_member = self.0.type_as::<StructType>(block).is_some_and(|it| it.members.len() == 1);
        let names = [self.variable(), self.of_struct(block, 1).filter(|_| has_one_member), self.of_struct(block, 0)];
        Label { names: names.into_iter().flatten().collect(), is_signed: is_signed(self.0, element) }
    }

    /// The label of each scalar of the push constants, such as `shift[1]`, which also goes by the block's names before
    /// it.
    pub fn push_constants(self) -> Vec<Label> {
        let (block, mut labels) = (self.1.pointer(self.0).pointee, Vec::new());
        let prefixes: Vec<_> = [self.variable(), self.of_struct(block, 0)].into_iter().flatten().collect();
        self.visit_scalars(block, Some(String::new()), &mut |path, ty| {
            let qualified =
                path.into_iter().flat_map(|path| prefixes.iter().map(move |prefix| format!("{prefix}{path}")));
            let names = path.map(|path| path[1..].to_owned()).into_iter().chain(qualified).collect();
            labels.push(Label { names, is_signed: is_signed(self.0, ty) });
        });
        labels
    }

    fn visit_scalars(self, ty: Type, path: Option<String>, visit: &mut impl FnMut(Option<&str>, Type)) {
        let m = self.0;
        let Some(count) = spirv::component_count(m, ty) else { return visit(path.as_deref(), ty) };
        let parts = (0..count).filter_map(|index| Some((index, spirv::component_type(m, ty, index)?)));
        for (index, part) in
            parts.take(if super::layout::scalar_count(m, ty, super::Subgroup::DEFAULT) == 0 { 0 } else { usize::MAX })
        {
            let step = match m.type_as::<StructType>(ty) {
                Some(_) => self.of_struct(ty, index as usize + 1).map(|member| format!(".{member}")),
                None => Some(format!("[{index}]")),
            };
            self.visit_scalars(part, path.clone().zip(step).map(|(path, step)| path + &step), visit);
        }
    }
}
