//! The dialect's types and its attribute, and which of MLIR's types C++ has.

use spirula_ir::prelude::*;

/// `!emitc.array<2x3xf32>`
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ArrayType {
    /// The sizes, of which there is at least one.
    pub shape: Shape,
    /// The type of the elements.
    pub element: Type,
}

impl DialectType for ArrayType {
    const NAME: &'static str = "emitc.array";

    fn parse(p: &mut Parser) -> Result<Self> {
        let loc = p.loc();
        let (shape, element) = p.within("<", ">", |p| Ok((p.dimensions()?, p.ty()?)))?;
        if shape.is_empty() || shape.contains(&DYNAMIC) {
            return Err(Diagnostic::error(loc, "an array needs at least one size, and all must be static"));
        }
        if !is_scalar(p, element) {
            return Err(Diagnostic::error(loc, format!("an array cannot hold {}", p.show(element))));
        }
        Ok(ArrayType { shape, element })
    }

    fn print(&self, p: &mut Printer) {
        p.write("<");
        p.dimensions(&self.shape);
        p.ty(self.element);
        p.write(">");
    }
}

/// `!emitc.lvalue<i32>`: a place that holds a value, and that can be assigned to.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct LValueType(pub Type);

impl DialectType for LValueType {
    const NAME: &'static str = "emitc.lvalue";

    fn parse(p: &mut Parser) -> Result<Self> {
        parse_inner(p, "an lvalue cannot hold", is_plain_value).map(LValueType)
    }

    fn print(&self, p: &mut Printer) {
        p.list("<", ">", [self.0], Printer::ty);
    }
}

/// `!emitc.ptr<i32>`
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct PointerType(pub Type);

impl DialectType for PointerType {
    const NAME: &'static str = "emitc.ptr";

    fn parse(p: &mut Parser) -> Result<Self> {
        parse_inner(p, "a pointer cannot point to", |m, ty| !is::<LValueType>(m, ty)).map(PointerType)
    }

    fn print(&self, p: &mut Printer) {
        p.list("<", ">", [self.0], Printer::ty);
    }
}

/// Reads `<type>`.
fn parse_inner(p: &mut Parser, refusal: &str, accepts: fn(&Module, Type) -> bool) -> Result<Type> {
    let loc = p.loc();
    let inner = p.within("<", ">", Parser::ty)?;
    if accepts(p, inner) { Ok(inner) } else { Err(Diagnostic::error(loc, format!("{refusal} {}", p.show(inner)))) }
}

/// `!emitc.opaque<"std::string">`: a type as C++ spells it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct OpaqueType(pub Name);

impl OpaqueType {
    /// The type with this spelling.
    pub fn get(m: &mut Module, spelling: &str) -> Type {
        let spelling = m.name(spelling);
        m.dialect_type(OpaqueType(spelling))
    }
}

impl DialectType for OpaqueType {
    const NAME: &'static str = "emitc.opaque";

    fn parse(p: &mut Parser) -> Result<Self> {
        let loc = p.loc();
        let spelling = p.within("<", ">", Parser::string)?;
        match p.bytes(spelling).last() {
            None => Err(Diagnostic::error(loc, "an opaque type needs a spelling")),
            Some(b'*') => Err(Diagnostic::error(loc, "an opaque type cannot be a pointer").help("use !emitc.ptr")),
            Some(_) => Ok(OpaqueType(spelling)),
        }
    }

    fn print(&self, p: &mut Printer) {
        print_text(p, self.0);
    }
}

/// `#emitc.opaque<"INT_MAX">`: a value as C++ spells it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct OpaqueAttr(pub Name);

impl OpaqueAttr {
    /// The attribute with this spelling.
    pub fn get(m: &mut Module, spelling: &str) -> Attr {
        let spelling = m.name(spelling);
        m.dialect_attr(OpaqueAttr(spelling))
    }
}

impl DialectAttr for OpaqueAttr {
    const NAME: &'static str = "emitc.opaque";

    fn parse(p: &mut Parser) -> Result<Self> {
        let spelling = p.within("<", ">", Parser::string)?;
        // A type may follow, and means nothing.
        if p.eat(":") {
            p.ty()?;
        }
        Ok(OpaqueAttr(spelling))
    }

    fn print(&self, p: &mut Printer) {
        print_text(p, self.0);
    }
}

fn print_text(p: &mut Printer, text: Name) {
    p.list("<", ">", [p.module().bytes(text)], |p, text| p.string(text));
}

macro_rules! size_types {
    ($($name:ident = $text:literal;)*) => {$(
        #[doc = concat!("`!", $text, "`, an integer as wide as a pointer.")]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub struct $name;

        impl DialectType for $name {
            const NAME: &'static str = $text;

            fn parse(_: &mut Parser) -> Result<Self> {
                Ok($name)
            }

            fn print(&self, _: &mut Printer) {}
        }
    )*};
}

size_types! {
    SizeT = "emitc.size_t";
    SignedSizeT = "emitc.ssize_t";
    PtrDiffT = "emitc.ptrdiff_t";
}

attr_kinds! {
    /// What a constant, a variable or a global starts as.
    pub Initializer: Attr = "an opaque attribute, or one with a type" {
        read: |m, attr| (m.attr_as::<OpaqueAttr>(attr).is_some() || m.attr_type(attr).is_some()).then_some(attr),
        make: |_, attr| attr,
    }
}

pub(super) fn is<T: DialectType>(m: &Module, ty: Type) -> bool {
    m.type_as::<T>(ty).is_some()
}

pub(super) fn is_pointer_wide(m: &Module, ty: Type) -> bool {
    is::<SizeT>(m, ty) || is::<SignedSizeT>(m, ty) || is::<PtrDiffT>(m, ty)
}

/// Whether a type is an integer of C, or may be one as it is opaque.
pub(super) fn is_integer(m: &Module, ty: Type) -> bool {
    matches!(m.int_width(ty), Some(1 | 8 | 16 | 32 | 64)) || is_pointer_wide(m, ty) || is::<OpaqueType>(m, ty)
}

fn is_number(m: &Module, ty: Type) -> bool {
    is_integer(m, ty) || [Type::F16, Type::BF16, Type::F32, Type::F64].contains(&ty)
}

pub(super) fn is_scalar(m: &Module, ty: Type) -> bool {
    is_number(m, ty) || is::<PointerType>(m, ty)
}

/// Whether C++ has the type as that of a value.
pub(super) fn is_value(m: &Module, ty: Type) -> bool {
    match m.type_data(ty) {
        TypeData::Tensor(tensor) => !tensor.shape.contains(&DYNAMIC) && is_plain_value(m, tensor.element),
        TypeData::Tuple(types) => types.iter().all(|&ty| is_plain_value(m, ty)),
        _ => {
            let inner = m.type_as::<PointerType>(ty).map(|it| it.0).or(m.type_as::<ArrayType>(ty).map(|it| it.element));
            inner.map_or_else(|| is_number(m, ty), |inner| is_value(m, inner))
        }
    }
}

/// Whether values of the type can be copied, which arrays cannot.
fn is_plain_value(m: &Module, ty: Type) -> bool {
    !is::<ArrayType>(m, ty) && is_value(m, ty)
}

pub(super) fn held_type(m: &Module, lvalue: Type) -> Option<Type> {
    m.type_as::<LValueType>(lvalue).map(|it| it.0)
}

pub(super) const VALUE: TypeConstraint = TypeConstraint::new("a type that C++ has", is_value);
pub(super) const PLAIN_VALUE: TypeConstraint = TypeConstraint::new("a type that C++ has, but no array", is_plain_value);
pub(super) const C_INTEGER: TypeConstraint = TypeConstraint::new("an integer of C, or an opaque type", is_integer);
pub(super) const C_NUMBER: TypeConstraint = TypeConstraint::new("a number of C, or an opaque type", is_number);
pub(super) const C_SCALAR: TypeConstraint =
    TypeConstraint::new("a number of C, a pointer or an opaque type", |m, ty| is_scalar(m, ty) && is_value(m, ty));
pub(super) const LVALUE: TypeConstraint = TypeConstraint::dialect::<LValueType>();
pub(super) const POINTER: TypeConstraint = TypeConstraint::dialect::<PointerType>();
pub(super) const VALUE_OR_LVALUE: TypeConstraint =
    TypeConstraint::new("a type that C++ has, or an lvalue", |m, ty| is_value(m, ty) || is::<LValueType>(m, ty));
pub(super) const PLACE: TypeConstraint =
    TypeConstraint::new("an lvalue or an array", |m, ty| is::<LValueType>(m, ty) || is::<ArrayType>(m, ty));
