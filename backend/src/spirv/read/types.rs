//! Type declarations.

use spirula_dialects::spirv::{self, Decoration, Enumerant, Member, Opcode, StructType};
use spirula_ir::prelude::*;

use super::{Entity, Inst, Reader, unsupported};

/// How deeply types may nest, which leaves room in the text for the regions around them.
const MAX_DEPTH: usize = 40;
/// How many types one may spell out. Shared members let a short binary describe a vast one.
const MAX_PARTS: usize = 100_000;

impl Reader<'_> {
    /// Takes the id of a type.
    pub(super) fn ty(&self, inst: &mut Inst) -> Result<Type> {
        let id = inst.word()?;
        match self.entities.get(&id) {
            Some(&Entity::Type(ty)) => Ok(ty),
            _ => Err(inst.error(format!("uses %{id} as a type, which it is not"))),
        }
    }

    /// Takes the id of a type that values can have, and counts it as a part of a larger one.
    fn part(&self, inst: &mut Inst, size: &mut (usize, usize)) -> Result<Type> {
        let ty = self.ty(inst)?;
        *size = (size.0.max(self.type_sizes[ty].0 + 1), size.1 + self.type_sizes[ty].1);
        spirv::is_spirv_type(&self.b, ty)
            .then_some(ty)
            .ok_or_else(|| inst.error(format!("cannot hold {}", self.b.show(ty))))
    }

    fn parts(&self, inst: &mut Inst, size: &mut (usize, usize)) -> Result<Types> {
        (0..inst.rest.len()).map(|_| self.part(inst, size)).collect()
    }

    /// Takes the id of a size. Gives its default, and its symbol if it can be specialized.
    fn count(&self, inst: &mut Inst) -> Result<(u32, Option<Name>)> {
        let id = inst.word()?;
        let (count, symbol) = self.size(inst, id)?;
        let count = u32::try_from(count).ok().filter(|&count| count > 0);
        Ok((count.ok_or_else(|| inst.error("has a length of zero, or of more than 32 bits"))?, symbol))
    }

    pub(super) fn stride(&self, id: u32) -> u32 {
        let stride = self.annotations.get(&id).into_iter().flatten().find(|it| it.1 == Decoration::ArrayStride);
        stride.and_then(|it| it.2.rest.first().copied()).unwrap_or(0)
    }

    pub(super) fn type_declaration(&mut self, mut inst: Inst) -> Result<()> {
        let (id, mut size) = (inst.word()?, (0, 1));
        let ty = match (inst.opcode, inst.rest) {
            (Opcode::TypeVoid, []) => Type::NONE,
            (Opcode::TypeBool, []) => Type::I1,
            (Opcode::TypeInt, &[width @ (8 | 16 | 32 | 64), 0]) => self.b.int_type(width),
            (Opcode::TypeInt, &[width @ (8 | 16 | 32 | 64), 1]) => {
                self.b.intern_type(TypeData::Integer { width, signedness: Signedness::Signed })
            }
            (Opcode::TypeFloat, [16]) => Type::F16,
            (Opcode::TypeFloat, [16, 0]) => Type::BF16,
            (Opcode::TypeFloat, [32]) => Type::F32,
            (Opcode::TypeFloat, [64]) => Type::F64,
            (Opcode::TypeVector, &[_, lanes @ (2 | 3 | 4 | 8 | 16)]) => match self.part(&mut inst, &mut size)? {
                lane if self.b.is_scalar(lane) => self.b.vector_type(&[lanes.into()], lane),
                _ => return Err(inst.error("needs a scalar type")),
            },
            (Opcode::TypeMatrix, &[_, columns @ 2..=4]) => match self.part(&mut inst, &mut size)? {
                column if self.b.as_vector(column).is_some_and(|it| self.b.is_float(it.element)) => {
                    self.b.dialect_type(spirv::MatrixType { column, columns })
                }
                _ => return Err(inst.error("needs a vector of floats")),
            },
            (Opcode::TypeArray, [_, _]) => {
                let (element, (count, length), stride) =
                    (self.part(&mut inst, &mut size)?, self.count(&mut inst)?, self.stride(id));
                self.b.dialect_type(spirv::ArrayType { element, count, length, stride })
            }
            (Opcode::TypeRuntimeArray, [_]) => {
                let (element, stride) = (self.part(&mut inst, &mut size)?, self.stride(id));
                spirv::runtime_array_of(&mut self.b, element, stride)
            }
            (Opcode::TypePointer, [_, _]) => {
                let (storage, pointee) = (inst.enumerant()?, self.part(&mut inst, &mut size)?);
                spirv::pointer_to(&mut self.b, pointee, storage)
            }
            (Opcode::TypeStruct, _) => {
                let members = self.parts(&mut inst, &mut size)?;
                self.struct_type(&inst, id, &members)?
            }
            (Opcode::TypeFunction, _) => {
                let result = Some(self.ty(&mut inst)?).filter(|&ty| ty != Type::NONE);
                let inputs = self.parts(&mut inst, &mut size)?;
                size.0 = size.0.max(result.map_or(0, |ty| self.type_sizes[ty].0 + 1));
                self.b.function_type(&inputs, result.as_slice())
            }
            (Opcode::TypeCooperativeMatrixKHR, &[_, scope, _, _, usage]) => {
                let (element, _, (rows, of_rows), (columns, of_columns)) =
                    (self.part(&mut inst, &mut size)?, inst.word()?, self.count(&mut inst)?, self.count(&mut inst)?);
                let scope = spirv::Scope::from_word(self.integer(&inst, scope)? as u32);
                let usage = spirv::MatrixUse::from_bits(self.integer(&inst, usage)? as u32);
                let (scope, usage) = scope.zip(usage).ok_or_else(|| inst.error("has an unknown scope or use"))?;
                let specialized_by = [of_rows, of_columns];
                self.b.dialect_type(spirv::CooperativeMatrixType {
                    element,
                    rows,
                    columns,
                    specialized_by,
                    scope,
                    usage,
                })
            }
            (Opcode::TypeInt | Opcode::TypeFloat | Opcode::TypeVector | Opcode::TypeMatrix, _) => {
                return Err(inst.error("has a width or length that is not supported"));
            }
            _ => return Err(unsupported(&inst)),
        };
        if size.0 > MAX_DEPTH || size.1 > MAX_PARTS {
            return Err(inst.error(format!("nests more than {MAX_DEPTH} deep, or has more than {MAX_PARTS} parts")));
        }
        self.type_sizes[ty] = size;
        self.define(&inst, id, Entity::Type(ty))
    }

    fn struct_type(&mut self, inst: &Inst, id: u32, members: &[Type]) -> Result<Type> {
        // In the text, a struct's name is a bare word.
        let is_word = |name: &String| {
            name.starts_with(|it: char| it.is_ascii_alphabetic())
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let own = self.names.get(&id).cloned();
        let names = (0..members.len() as u32).map(|index| self.member_names.remove(&(id, index)));
        let names: Vec<_> = std::iter::once(own).chain(names).collect();
        let name = self.names.remove(&id).filter(is_word).map(|name| self.unique_name(name, id));
        let members = members.iter().map(|&ty| Member::new(ty, None)).collect();
        let mut structure = StructType { name, members, ..StructType::default() };
        for (member, decoration, mut inst) in self.annotations.remove(&id).unwrap_or_default() {
            let word = inst.optional_word();
            inst.end()?;
            let decorations = match member.map(|index| structure.members.get_mut(index as usize)) {
                Some(Some(member)) if decoration == Decoration::Offset => {
                    member.offset = word;
                    continue;
                }
                Some(Some(member)) => &mut member.decorations,
                Some(None) => return Err(inst.error("names a member that the struct lacks")),
                None => &mut structure.decorations,
            };
            decorations.push((decoration, word.map(|word| self.b.int_attr(Type::I64, word))));
        }
        if structure.members.iter().any(|member| member.offset.is_some() != structure.members[0].offset.is_some()) {
            return Err(inst.error("has an offset for only some of its members"));
        }
        let ty = self.b.dialect_type(structure);
        if self.options.freeze && names.iter().any(Option::is_some) {
            let mut entry = vec![self.b.type_attr(ty)];
            entry.extend(names.into_iter().map(|name| self.b.string_attr(name.unwrap_or_default())));
            self.struct_names.push(self.b.array_attr(&entry));
        }
        Ok(ty)
    }
}
