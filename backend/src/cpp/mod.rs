//! Writes `emitc`, with `func` and the branches of `cf`, as the C++ that `mlir-translate` writes.
//!
//! Each value has a text: the name of its variable, or the code that is written in place of each
//! use. Ops are visited in order, so an op finds the texts of its operands ready.

mod arithmetic;
mod declarations;
mod expressions;
mod literals;
mod statements;

use spirula_dialects::emitc;
use spirula_ir::prelude::*;

use self::expressions::Text;

/// How C++ is written.
#[derive(Clone, Debug, Default)]
pub struct CppOptions {
    /// Declares all variables at the start of their function, as C89 and jumps between blocks need.
    pub declare_variables_at_top: bool,
    /// The `id` of the `emitc.file` ops to write. The others are left out.
    pub file_id: String,
}

/// The C++ for a verified module.
///
/// ```
/// use spirula_backend::cpp::{CppOptions, write_cpp};
/// use spirula_ir::{Module, ParseOptions, Source};
///
/// let text = Source::new("nothing.mlir", "emitc.func @nothing() { return }");
/// let module = Module::parse(text, spirula_dialects::registry(), ParseOptions::default())?;
/// assert_eq!(write_cpp(&module, &CppOptions::default()).unwrap().trim(), "void nothing() {\n  return;\n}");
/// # Ok::<(), spirula_ir::Error>(())
/// ```
///
/// # Errors
/// At the first op, type or attribute that has no C++.
pub fn write_cpp(m: &Module, options: &CppOptions) -> Result<String> {
    let mut writer = Writer {
        m,
        options,
        out: String::new(),
        depth: 0,
        texts: SideTable::new(),
        labels: SideTable::new(),
        variables: 0,
        loops: 0,
        symbols: SymbolTables::new(),
    };
    writer.op(m.root())?;
    Ok(writer.out)
}

struct Writer<'a> {
    m: &'a Module,
    options: &'a CppOptions,
    out: String,
    /// The levels of indentation.
    depth: usize,
    texts: SideTable<Value, Option<Text>>,
    /// The number of each block within its function.
    labels: SideTable<Block, usize>,
    /// How many variables the function has so far.
    variables: usize,
    /// How many `for` loops are open.
    loops: usize,
    symbols: SymbolTables,
}

impl Writer<'_> {
    /// Writes indented lines.
    fn line(&mut self, text: impl AsRef<str>) {
        for line in text.as_ref().split('\n') {
            self.out.extend(std::iter::repeat_n("  ", if line.is_empty() { 0 } else { self.depth }));
            self.out.extend([line, "\n"]);
        }
    }

    /// Writes the ops of a block.
    fn block(&mut self, block: Block) -> Result<()> {
        self.m.ops(block).try_for_each(|op| self.op(op))
    }

    /// Writes a line, and the ops of a region one level deeper.
    fn nested(&mut self, head: impl AsRef<str>, region: Region) -> Result<()> {
        self.line(head);
        self.depth += 1;
        self.m.blocks(region).try_for_each(|block| self.block(block))?;
        self.depth -= 1;
        Ok(())
    }

    /// The C++ for a type that `op` needs.
    fn ty(&self, op: Op, ty: Type) -> Result<String> {
        let spelling = emitc::spell_type(self.m, ty);
        spelling.ok_or_else(|| self.m.op_error(op, format!("uses {}, which C++ has no type for", self.m.show(ty))))
    }

    /// `type name`, with an array's sizes after the name.
    fn declarator(&self, op: Op, ty: Type, name: &str) -> Result<String> {
        let array = self.m.type_as::<emitc::ArrayType>(ty);
        let sizes: String = array.iter().flat_map(|array| &array.shape).map(|size| format!("[{size}]")).collect();
        Ok(format!("{} {name}{sizes}", self.ty(op, array.map_or(ty, |array| array.element))?))
    }

    /// A symbol's name, which must not be able to pass for other code.
    fn identifier(&self, op: Op, name: Name) -> Result<&str> {
        let name = self.m.str(name);
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_$.:".contains(c));
        ensure!(self.m, op, is_plain, "uses the name {name:?}, which is none in C++");
        Ok(name)
    }
}

/// Joins texts with commas, unless one is an error.
fn list(texts: impl IntoIterator<Item = Result<String>>) -> Result<String> {
    Ok(texts.into_iter().collect::<Result<Vec<_>>>()?.join(", "))
}
