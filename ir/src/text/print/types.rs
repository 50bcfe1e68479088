//! Writing types.

use super::Printer;
use crate::{Attr, DYNAMIC, SideTable, Signedness, Type, TypeData};

/// Keeping longer texts would copy a nested type once for each level.
const MAX_KEPT_BYTES: usize = 256;

/// The text of each type that has been written.
#[derive(Default)]
pub(super) struct TypeTexts {
    text: Vec<u8>,
    spans: SideTable<Type, Option<(usize, usize)>>,
}

impl Printer<'_> {
    /// Writes a type.
    #[inline]
    pub fn ty(&mut self, ty: Type) {
        match ty {
            Type::I32 => self.write("i32"),
            Type::F32 => self.write("f32"),
            Type::INDEX => self.write("index"),
            _ => self.uncommon_type(ty),
        }
    }

    fn uncommon_type(&mut self, ty: Type) {
        if let Some((start, end)) = self.type_texts.spans[ty] {
            return self.out.extend_from_slice(&self.type_texts.text[start..end]);
        }
        let (start, mentions) = (self.out.len(), self.aliases.mentions);
        self.new_type(ty);
        if self.aliases.mentions == mentions && self.out.len() - start <= MAX_KEPT_BYTES {
            let TypeTexts { text, spans } = &mut self.type_texts;
            spans[ty] = Some((text.len(), text.len() + self.out.len() - start));
            text.extend_from_slice(&self.out[start..]);
        }
    }

    #[inline(never)]
    fn new_type(&mut self, ty: Type) {
        let m = self.module;
        match m.type_data(ty) {
            &TypeData::Integer { width, signedness } => {
                self.write(match signedness {
                    Signedness::Signless => "i",
                    Signedness::Signed => "si",
                    Signedness::Unsigned => "ui",
                });
                self.integer(width);
            }
            TypeData::Index => self.write("index"),
            TypeData::Float(kind) => self.write(kind.name()),
            TypeData::None => self.write("none"),
            TypeData::Function(function) => self.functional_type(&function.inputs, &function.results),
            TypeData::Vector(vector) => {
                self.write("vector<");
                for (dim, &size) in vector.shape.iter().enumerate() {
                    if vector.is_scalable_dim(dim) { write!(self, "[{size}]x") } else { self.dimensions(&[size]) }
                }
                self.shaped_end(vector.element, []);
            }
            TypeData::MemRef(memref) => {
                self.write("memref<");
                self.dimensions(&memref.shape);
                self.shaped_end(memref.element, [memref.layout, memref.space]);
            }
            &TypeData::UnrankedMemRef { element, space } => {
                self.write("memref<*x");
                self.shaped_end(element, [space]);
            }
            TypeData::Tensor(tensor) => {
                self.write("tensor<");
                self.dimensions(&tensor.shape);
                self.ty(tensor.element);
                if let Some(encoding) = tensor.encoding {
                    self.write(", ");
                    self.attr(encoding);
                }
                self.write(">");
            }
            &TypeData::UnrankedTensor { element } => self.list("tensor<*x", ">", [element], Printer::ty),
            &TypeData::Complex(part) => self.list("complex<", ">", [part], Printer::ty),
            TypeData::Tuple(_) if self.type_alias(ty) => {}
            TypeData::Tuple(types) => self.list("tuple<", ">", types.iter().copied(), Printer::ty),
            TypeData::Dialect(extension) => self.named_symbol("!", extension.name, |p| p.stripped_type(ty)),
            &TypeData::Opaque { dialect, body } => self.dialect_symbol("!", m.str(dialect), |p| p.write(m.str(body))),
        }
    }

    fn shaped_end<const N: usize>(&mut self, element: Type, attrs: [Option<Attr>; N]) {
        self.ty(element);
        for attr in attrs.into_iter().flatten() {
            self.write(", ");
            self.nested_attr(attr);
        }
        self.write(">");
    }

    /// Writes a dialect's type without its name; any other type in full.
    pub fn stripped_type(&mut self, ty: Type) {
        match self.module.type_data(ty) {
            TypeData::Dialect(extension) => (extension.print)(&*extension.value, self),
            _ => self.ty(ty),
        }
    }

    /// Writes a size, stride or offset: `?` if it is dynamic.
    pub fn size(&mut self, size: i64) {
        if size == DYNAMIC { self.write("?") } else { self.integer(size) }
    }

    /// Writes `4x?x8x`.
    pub fn dimensions(&mut self, shape: &[i64]) {
        for &size in shape {
            self.size(size);
            self.write("x");
        }
    }

    /// Writes types with commas between them.
    pub fn types(&mut self, types: &[Type]) {
        self.separated(types.iter().copied(), Printer::ty);
    }

    /// Writes ` -> type`, or ` -> (types)` unless there is just one.
    pub fn arrow_types(&mut self, types: &[Type]) {
        let is_bare = matches!(types, &[only] if self.module.as_function(only).is_none());
        let (open, close) = if is_bare { (" -> ", "") } else { (" -> (", ")") };
        self.list(open, close, types.iter().copied(), Printer::ty);
    }

    /// As [`Printer::arrow_types`], but nothing if there are none.
    pub fn optional_arrow_types(&mut self, types: &[Type]) {
        if !types.is_empty() {
            self.arrow_types(types);
        }
    }

    /// Writes `(inputs) -> results`.
    pub fn functional_type(&mut self, inputs: &[Type], results: &[Type]) {
        self.list("(", ")", inputs.iter().copied(), Printer::ty);
        self.arrow_types(results);
    }
}
