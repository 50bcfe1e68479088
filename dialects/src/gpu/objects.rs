//! Compiled device code.

use spirula_ir::prelude::*;

use super::attrs::unknown_parameter;

enum_attr! {
    /// The form of an object's code.
    pub enum CompilationTarget: Integer(Type::I32) {
        Offload = 1 "offload", Assembly = 2 "assembly", Binary = 3 "bin", Fatbin = 4 "fatbin",
    }
}

/// Targets are attributes of the dialect that compiles for them.
fn is_target(m: &Module, attr: Attr) -> bool {
    match m.attr_data(attr) {
        AttrData::Dialect(extension) => extension.name().contains("target"),
        data => matches!(data, AttrData::Opaque { .. }),
    }
}

attr_kinds! {
    /// What a `gpu.module` is to be compiled for.
    pub TargetsAttr: Vec<Attr> = "a non-empty array of GPU target attributes" {
        read: |m, attr| {
            m.as_array(attr).filter(|all| !all.is_empty() && all.iter().all(|&it| is_target(m, it))).map(Vec::from)
        },
        make: |m, targets| m.array_attr(&targets),
        syntax: (|p| if p.at("[") { p.attr() } else { Err(p.expected("'['")) }, |p, attr| p.attr(attr)),
    }
    /// How a `gpu.binary` becomes part of the host's program.
    pub OffloadingHandlerAttr: SelectObjectAttr = "an offloading handler" {
        read: SelectObjectAttr::read, make: SelectObjectAttr::make
    }
}

ops! {
    OPS;

    /// A `gpu.module` compiled for one target or more.
    Binary = "gpu.binary" () attrs(sym_name: SymbolNameAttr, objects: ArrayOf<ObjectAttr>)
        defaults(offloading_handler = "offloadingHandler": OffloadingHandlerAttr = SelectObjectAttr { target: None })
        { traits: SYMBOL, syntax: "$sym_name custom<Handler>($offloading_handler) attr-dict $objects",
          directives: &[HANDLER], verify: verify_binary }
}

/// `<handler>`, unless it is the default.
const HANDLER: Directive = Directive {
    name: "Handler",
    parse: |p, state, parts| {
        if p.at("<") {
            state.set_attr(parts[0], p.within("<", ">", Parser::attr)?);
        }
        Ok(())
    },
    print: |p, op, _| {
        let handler = Binary(op).offloading_handler(p.module());
        if handler.target.is_some() {
            write!(p, "<#{}", SelectObjectAttr::NAME);
            handler.print(p);
            p.write(">");
        }
    },
};

fn verify_binary(m: &Module, op: Binary) -> Result<()> {
    ensure!(m, op, !op.objects(m).is_empty(), "expects at least one object");
    Ok(())
}

/// `#gpu.select_object<1>`: picks one object of a binary.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct SelectObjectAttr {
    /// The object's position or its target; `None` for the first.
    pub target: Option<Attr>,
}

impl DialectAttr for SelectObjectAttr {
    const NAME: &'static str = "gpu.select_object";

    fn parse(p: &mut Parser) -> Result<SelectObjectAttr> {
        let (start, target) = (p.loc(), p.at("<").then(|| p.within("<", ">", Parser::attr)).transpose()?);
        if target.is_some_and(|target| p.as_int(target).map_or(!is_target(p, target), |position| position < 0)) {
            return Err(Diagnostic::error(start, "expected the position of an object, or a GPU target attribute"));
        }
        Ok(SelectObjectAttr { target })
    }

    fn print(&self, p: &mut Printer) {
        if let Some(target) = self.target {
            p.list("<", ">", [target], Printer::attr);
        }
    }
}

/// `#gpu.object<#target, bin = "...">`: the code for one target.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct ObjectAttr {
    /// What it was compiled for.
    pub target: Attr,
    /// The form of `object`.
    pub format: CompilationTarget,
    /// The code's bytes.
    pub object: Name,
    /// A dictionary of whatever else its producer recorded.
    pub properties: Option<Attr>,
    /// The kernels in it.
    pub kernels: Option<KernelTable>,
}

/// Reads `name = value,` if `name` comes next.
fn optional_clause<K: AttrKind>(p: &mut Parser, name: &str) -> Result<Option<K::Value>> {
    p.eat(name).then(|| p.within("=", ",", Parser::attr_of::<K>)).transpose()
}

impl DialectAttr for ObjectAttr {
    const NAME: &'static str = "gpu.object";

    fn parse(p: &mut Parser) -> Result<ObjectAttr> {
        p.within("<", ">", |p| {
            let (start, target) = (p.loc(), p.attr()?);
            if !is_target(p, target) {
                return Err(Diagnostic::error(start, "expected a GPU target attribute"));
            }
            p.expect(",")?;
            let properties = optional_clause::<DictionaryAttr>(p, "properties")?;
            let kernels = optional_clause::<KernelTable>(p, "kernels")?;
            let mut format = CompilationTarget::Fatbin;
            if p.peek_keyword().is_some() {
                format = p.attr_of::<CompilationTarget>()?;
                p.expect("=")?;
            }
            Ok(ObjectAttr { target, format, object: p.string()?, properties, kernels })
        })
    }

    fn print(&self, p: &mut Printer) {
        p.write("<");
        p.attr(self.target);
        if let Some(properties) = self.properties {
            p.write(", properties = ");
            p.attr(properties);
        }
        if let Some(kernels) = &self.kernels {
            p.write(", kernels = ");
            kernels.print(p);
        }
        p.write(", ");
        if self.format != CompilationTarget::Fatbin {
            write!(p, "{} = ", self.format.keyword());
        }
        p.string(p.module().bytes(self.object));
        p.write(">");
    }
}

/// `#gpu.kernel_metadata<"name", (i32) -> ()>`: describes one compiled kernel.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct KernelMetadata {
    /// The kernel's name.
    pub name: Name,
    /// Its signature.
    pub function_type: Type,
    /// An array with a dictionary for each argument.
    pub arg_attrs: Option<Attr>,
    /// A dictionary of whatever else its producer recorded.
    pub metadata: Option<Attr>,
}

impl DialectAttr for KernelMetadata {
    const NAME: &'static str = "gpu.kernel_metadata";

    fn parse(p: &mut Parser) -> Result<KernelMetadata> {
        p.within("<", ">", |p| {
            let (start, name) = (p.loc(), p.string()?);
            if p.bytes(name).is_empty() {
                return Err(Diagnostic::error(start, "the kernel name can't be empty"));
            }
            p.expect(",")?;
            let mut kernel = KernelMetadata { name, function_type: p.ty()?, arg_attrs: None, metadata: None };
            while p.eat(",") {
                let (loc, parameter) = (p.loc(), p.keyword()?);
                let (field, constraint) = match parameter {
                    "arg_attrs" if kernel.arg_attrs.is_none() => {
                        (&mut kernel.arg_attrs, ArrayOf::<DictionaryAttr>::CONSTRAINT)
                    }
                    "metadata" if kernel.metadata.is_none() => (&mut kernel.metadata, DictionaryAttr::CONSTRAINT),
                    _ => return Err(unknown_parameter(loc, parameter)),
                };
                p.expect("=")?;
                *field = Some(p.constrained_attr(&constraint)?);
            }
            Ok(kernel)
        })
    }

    fn print(&self, p: &mut Printer) {
        p.write("<");
        p.string(p.module().bytes(self.name));
        p.write(", ");
        p.ty(self.function_type);
        for (label, attr) in [(", arg_attrs = ", self.arg_attrs), (", metadata = ", self.metadata)] {
            if let Some(attr) = attr {
                p.write(label);
                p.attr(attr);
            }
        }
        p.write(">");
    }
}

/// `#gpu.kernel_table<[...]>`: the kernels of an object, sorted by name.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct KernelTable(pub Vec<KernelMetadata>);

impl DialectAttr for KernelTable {
    const NAME: &'static str = "gpu.kernel_table";

    fn parse(p: &mut Parser) -> Result<KernelTable> {
        let start = p.loc();
        let listed = |p: &mut Parser| {
            if p.at("[") { p.list("[", "]", Parser::attr_of::<KernelMetadata>) } else { Ok(Vec::new()) }
        };
        let mut kernels = p.within("<", ">", listed)?;
        kernels.sort_by_key(|kernel| p.bytes(kernel.name));
        if kernels.windows(2).any(|pair| pair[0].name == pair[1].name) {
            return Err(Diagnostic::error(start, "expected all kernels to be uniquely named"));
        }
        Ok(KernelTable(kernels))
    }

    fn print(&self, p: &mut Printer) {
        let (open, close) = if self.0.is_empty() { ("<", ">") } else { ("<[", "]>") };
        p.list(open, close, &self.0, |p, kernel| {
            write!(p, "#{}", KernelMetadata::NAME);
            kernel.print(p);
        });
    }
}
