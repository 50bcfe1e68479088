//! The text of the dialect's types.

use super::*;
use crate::spirv::Enumerant;

/// Reads a type that SPIR-V has, or a vector of other numbers that is no longer than its.
fn element(p: &mut Parser) -> Result<Type> {
    let (loc, ty) = (p.loc(), p.ty()?);
    let is_allowed = match p.as_vector(ty) {
        Some(vector) => matches!(vector.shape[..], [2..=4]),
        None => p.is_float(ty) || is_spirv_type(p, ty),
    };
    is_allowed
        .then_some(ty)
        .ok_or_else(|| Diagnostic::error(loc, format!("cannot use {} to compose SPIR-V types", p.show(ty))))
}

/// Reads a positive count, and the `x` after it.
fn count(p: &mut Parser) -> Result<u32> {
    let loc = p.loc();
    let count = u32::try_from(p.dimension()?).ok().filter(|&count| count > 0);
    p.times()?;
    count.ok_or_else(|| Diagnostic::error(loc, "expected a length greater than 0 that fits 32 bits"))
}

/// Reads `, stride=bytes` and then `, length=@constant`, of which each may be missing.
fn stride_and_length(p: &mut Parser) -> Result<(u32, Option<Name>)> {
    let (mut stride, mut has_more) = (0, p.eat(","));
    if has_more && p.peek_keyword() != Some("length") {
        p.expect("stride")?;
        p.expect("=")?;
        let loc = p.loc();
        stride = p.integer()?;
        if stride == 0 {
            return Err(Diagnostic::error(loc, "ArrayStride must be greater than zero"));
        }
        has_more = p.eat(",");
    }
    let length = has_more.then(|| named_symbol(p, "length"));
    Ok((stride, length.transpose()?))
}

fn stride(p: &mut Parser) -> Result<u32> {
    match (p.loc(), stride_and_length(p)?) {
        (_, (stride, None)) => Ok(stride),
        (loc, _) => Err(Diagnostic::error(loc, "a run-time array has no length")),
    }
}

fn print_strided(p: &mut Printer, element: Type, stride: u32, length: Option<Name>) {
    p.ty(element);
    if stride != 0 {
        write!(p, ", stride={stride}");
    }
    print_named_symbol(p, "length", length);
    p.write(">");
}

/// Reads `key=@symbol`.
fn named_symbol(p: &mut Parser, key: &'static str) -> Result<Name> {
    p.expect(key)?;
    p.expect("=")?;
    p.symbol()
}

fn print_named_symbol(p: &mut Printer, key: &str, symbol: Option<Name>) {
    if let Some(symbol) = symbol {
        write!(p, ", {key}=");
        p.symbol(symbol);
    }
}

fn after_comma<T>(p: &mut Parser, read: impl FnOnce(&mut Parser) -> Result<T>) -> Result<T> {
    p.expect(",")?;
    read(p)
}

impl DialectType for PointerType {
    const NAME: &'static str = "spirv.ptr";

    fn parse(p: &mut Parser) -> Result<Self> {
        p.within("<", ">", |p| Ok(PointerType { pointee: element(p)?, storage: after_comma(p, StorageClass::parse)? }))
    }

    fn print(&self, p: &mut Printer) {
        p.write("<");
        p.ty(self.pointee);
        write!(p, ", {}>", self.storage.name());
    }
}

impl DialectType for ArrayType {
    const NAME: &'static str = "spirv.array";

    fn parse(p: &mut Parser) -> Result<Self> {
        p.within("<", ">", |p| {
            let (count, element, (stride, length)) = (count(p)?, element(p)?, stride_and_length(p)?);
            Ok(ArrayType { element, count, length, stride })
        })
    }

    fn print(&self, p: &mut Printer) {
        write!(p, "<{} x ", self.count);
        print_strided(p, self.element, self.stride, self.length);
    }
}

impl DialectType for RuntimeArrayType {
    const NAME: &'static str = "spirv.rtarray";

    fn parse(p: &mut Parser) -> Result<Self> {
        p.within("<", ">", |p| Ok(RuntimeArrayType { element: element(p)?, stride: stride(p)? }))
    }

    fn print(&self, p: &mut Printer) {
        p.write("<");
        print_strided(p, self.element, self.stride, None);
    }
}

impl DialectType for MatrixType {
    const NAME: &'static str = "spirv.matrix";

    fn parse(p: &mut Parser) -> Result<Self> {
        let loc = p.loc();
        let matrix = p.within("<", ">", |p| Ok(MatrixType { columns: count(p)?, column: element(p)? }))?;
        let is_valid =
            (2..=4).contains(&matrix.columns) && p.as_vector(matrix.column).is_some_and(|it| p.is_float(it.element));
        is_valid
            .then_some(matrix)
            .ok_or_else(|| Diagnostic::error(loc, "a matrix has 2, 3 or 4 columns, each a vector of floats"))
    }

    fn print(&self, p: &mut Printer) {
        write!(p, "<{} x ", self.columns);
        p.ty(self.column);
        p.write(">");
    }
}

const AXES: [&str; 2] = ["rows", "columns"];

impl DialectType for CooperativeMatrixType {
    const NAME: &'static str = "spirv.coopmatrix";

    fn parse(p: &mut Parser) -> Result<Self> {
        p.within("<", ">", |p| {
            let (rows, columns, element, scope) = (count(p)?, count(p)?, element(p)?, after_comma(p, Scope::parse)?);
            let usage = MatrixUse::ALL[after_comma(p, |p| MatrixUse::DEF.parse_keywords(p))? as usize];
            let mut specialized_by = [None; 2];
            while p.eat(",") {
                let axis = usize::from(p.peek_keyword() == Some(AXES[1]));
                specialized_by[axis] = Some(named_symbol(p, AXES[axis])?);
            }
            Ok(CooperativeMatrixType { element, rows, columns, specialized_by, scope, usage })
        })
    }

    fn print(&self, p: &mut Printer) {
        write!(p, "<{}x{}x", self.rows, self.columns);
        p.ty(self.element);
        write!(p, ", {}, {}", self.scope.name(), self.usage.keyword());
        AXES.into_iter().zip(self.specialized_by).for_each(|(axis, constant)| print_named_symbol(p, axis, constant));
        p.write(">");
    }
}

/// Reads decorations for as long as `more` finds another.
fn decorations(p: &mut Parser, mut more: impl FnMut(&mut Parser) -> bool) -> Result<Decorations> {
    let mut decorations = Decorations::new();
    while more(p) {
        decorations.push((Decoration::parse(p)?, if p.eat("=") { Some(p.attr()?) } else { None }));
    }
    Ok(decorations)
}

fn print_decorations(p: &mut Printer, decorations: &Decorations, follows_something: bool) {
    if follows_something && !decorations.is_empty() {
        p.write(", ");
    }
    p.separated(decorations, |p, &(decoration, operand)| {
        p.write(decoration.name());
        if let Some(operand) = operand {
            p.write("=");
            p.attr_without_type(operand);
        }
    });
}

fn member(p: &mut Parser) -> Result<Member> {
    let mut member = Member::new(element(p)?, None);
    if p.eat("[") {
        member.offset = if p.at_number() { Some(p.integer()?) } else { None };
        let mut is_first = member.offset.is_none() && !p.at("]");
        member.decorations = decorations(p, |p| std::mem::take(&mut is_first) || p.eat(","))?;
        p.expect("]")?;
    }
    Ok(member)
}

impl DialectType for StructType {
    const NAME: &'static str = "spirv.struct";

    fn parse(p: &mut Parser) -> Result<Self> {
        p.within("<", ">", |p| {
            let name = if p.at("(") { None } else { Some(p.keyword().map(|name| p.name(name))?) };
            if name.is_some() && !p.eat(",") {
                return Ok(StructType { name, is_reference: true, ..StructType::default() });
            }
            let loc = p.loc();
            let members: Vec<Member> = p.list("(", ")", member)?;
            if members.iter().any(|member| member.offset.is_some() != members[0].offset.is_some()) {
                return Err(Diagnostic::error(loc, "offset specification must be given for all members"));
            }
            Ok(StructType { name, members, decorations: decorations(p, |p| p.eat(","))?, is_reference: false })
        })
    }

    fn print(&self, p: &mut Printer) {
        p.write("<");
        if let Some(name) = self.name {
            p.write(p.module().str(name));
            if self.is_reference {
                return p.write(">");
            }
            p.write(", ");
        }
        p.list("(", ")", &self.members, |p, member| {
            p.ty(member.ty);
            if member.offset.is_some() || !member.decorations.is_empty() {
                p.write(" [");
                p.separated(member.offset, |p, offset| write!(p, "{offset}"));
                print_decorations(p, &member.decorations, member.offset.is_some());
                p.write("]");
            }
        });
        print_decorations(p, &self.decorations, true);
        p.write(">");
    }
}
