//! `vector.print`, the way programs show their results.

use spirula_ir::Signedness;
use spirula_ir::prelude::*;

enum_attr! {
    /// What `vector.print` writes after its value.
    pub enum Punctuation: Angled("vector.punctuation") {
        None = 0 "no_punctuation",
        NewLine = 1 "newline",
        Comma = 2 "comma",
        Open = 3 "open",
        Close = 4 "close",
    }
}

impl Punctuation {
    /// The text that is written.
    pub fn text(self) -> &'static str {
        match self {
            Punctuation::None => "",
            Punctuation::NewLine => "\n",
            Punctuation::Comma => ", ",
            Punctuation::Open => "( ",
            Punctuation::Close => " )",
        }
    }
}

ops! {
    OPS;

    /// Writes a value, if given, and then punctuation; or else a string, with nothing after it.
    Print = "vector.print" (source[?]: PRINTABLE) optional(string_literal = "stringLiteral": StrAttr)
        defaults(punctuation: Punctuation = Punctuation::NewLine)
        { syntax: "(custom<Source>($source, type($source))^)? oilist(`str` $string_literal | `punctuation` $punctuation) attr-dict",
          directives: &[SOURCE],
          verify: verify_print }
}

impl Print {
    /// The `printf` format that writes the same, if it prints no vector.
    pub fn format(self, m: &Module) -> String {
        if let Some(text) = self.string_literal(m) {
            return m.str(text).replace('%', "%%");
        }
        let directive = self.source(m).map_or("", |source| match m.ty(source) {
            ty if m.is_float(ty) => "%g",
            ty if ty == Type::INDEX || m.signedness(ty) == Some(Signedness::Unsigned) => "%u",
            _ => "%d",
        });
        [directive, self.punctuation(m).text()].concat()
    }
}

/// `%value : type`. After a bare `vector.print`, a name starts the next op instead.
const SOURCE: Directive = Directive {
    name: "Source",
    parse: |p, state, _| {
        let typed_name = |p: &mut Parser| {
            let name = p.operand()?;
            if p.eat(":") && !p.at_number() { Ok(name) } else { Err(p.expected("a type")) }
        };
        if let Some(name) = p.at("%").then(|| p.attempt(typed_name)).flatten() {
            state.add_operand("source", name);
            state.add_type("source", p.ty()?);
        }
        Ok(())
    },
    print: |p, op, _| p.typed_values(p.module().operands(op)),
};

const PRINTABLE: TypeConstraint =
    TypeConstraint::new("a scalar or a vector", |m, ty| m.is_scalar(ty) || m.as_vector(ty).is_some());

fn verify_print(m: &Module, op: Print) -> Result<()> {
    let is_bare = op.source(m).is_none() && op.punctuation(m) == Punctuation::NewLine;
    ensure!(m, op, is_bare || op.string_literal(m).is_none(), "takes neither a value nor punctuation with a string");
    Ok(())
}
