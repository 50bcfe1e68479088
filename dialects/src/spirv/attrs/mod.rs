//! The attributes that describe a target, and how a kernel meets its caller.

/// Declares an attribute that is written `<field = value, ...>`, with the fields in any order. A
/// field is left out while it has its default, and must be given if it has none.
macro_rules! record {
    (Default for $(#[$doc:meta])* $record:ident = $name:literal {
        $($(#[$field_doc:meta])* $field:ident: $ty:ty = $default:expr,)*
    }) => {
        record!($(#[$doc])* $record = $name { $($(#[$field_doc])* $field: $ty = $default,)* });

        impl Default for $record {
            fn default() -> $record {
                $record { $($field: $default),* }
            }
        }
    };
    ($(#[$doc:meta])* $record:ident = $name:literal {
        $($(#[$field_doc:meta])* $field:ident: $ty:ty $(= $default:expr)?,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, Hash, Debug)]
        pub struct $record {
            $($(#[$field_doc])* pub $field: $ty,)*
        }

        impl DialectAttr for $record {
            const NAME: &'static str = $name;

            fn parse(p: &mut Parser) -> Result<Self> {
                $(let mut $field = None;)*
                let start = p.loc();
                p.list::<(), ()>("<", ">", |p| {
                    let (loc, key) = (p.loc(), p.keyword()?);
                    p.expect("=")?;
                    match key {
                        $(stringify!($field) if $field.is_none() => $field = Some(Field::parse(p)?),)*
                        _ => {
                            let error = Diagnostic::error(loc, format!("duplicate or unknown parameter '{key}'"));
                            let others = [$(stringify!($field)),*].into_iter().filter(|it| *it != key);
                            return Err(error.suggest(key, others));
                        }
                    }
                    Ok(())
                })?;
                let missing = |key| Diagnostic::error(start, format!("missing the required parameter '{key}'"));
                $(let $field = $field$(.or_else(|| Some($default)))?.ok_or_else(|| missing(stringify!($field)))?;)*
                Ok($record { $($field),* })
            }

            fn print(&self, p: &mut Printer) {
                let fields = [$((stringify!($field), &self.$field as &dyn Field,
                    [$(self.$field == $default)?].contains(&true)),)*];
                p.list("<", ">", fields.iter().filter(|(.., is_default)| !is_default), |p, (key, value, _)| {
                    write!(p, "{key} = ");
                    value.print(p);
                });
            }
        }
    };
}

mod abi;
mod target;

use spirula_ir::prelude::*;

pub use self::abi::*;
pub use self::target::*;
use super::{EnumAttr, Enumerant, LinkageType, Scope};

pub(super) static ATTRS: &[AttrDef] = &[
    AttrDef::of::<Vce>(),
    AttrDef::of::<TargetEnv>(),
    AttrDef::of::<ResourceLimits>(),
    AttrDef::of::<CooperativeMatrixProperties>(),
    AttrDef::of::<EntryPointAbi>(),
    AttrDef::of::<InterfaceVarAbi>(),
    AttrDef::of::<LinkageAttributes>(),
];

/// A value in a `record!`.
trait Field {
    fn parse(p: &mut Parser) -> Result<Self>
    where
        Self: Sized;
    fn print(&self, p: &mut Printer);
}

macro_rules! fields {
    ($($ty:ty: $parse:expr, |$p:ident, $value:pat_param| $print:expr;)*) => {$(
        impl Field for $ty {
            fn parse(p: &mut Parser) -> Result<Self> {
                let parse: fn(&mut Parser) -> Result<Self> = $parse;
                parse(p)
            }

            fn print(&self, $p: &mut Printer) {
                let $value = self;
                $print
            }
        }
    )*};
}

fields! {
    i32: |p| p.integer(), |p, value| write!(p, "{value}");
    bool: |p| p.attr_of::<BoolAttr>(), |p, value| write!(p, "{value}");
    Name: |p| p.string(), |p, &name| p.string(p.module().bytes(name));
    Type: |p| p.ty(), |p, &ty| p.ty(ty);
    Attr: |p| p.attr(), |p, &attr| p.attr(attr);
    Scope: |p| p.attr_of::<EnumAttr<Scope>>(), |p, scope| write!(p, "<{}>", scope.name());
    LinkageType: |p| p.attr_of::<EnumAttr<LinkageType>>(), |p, linkage| write!(p, "<{}>", linkage.name());
    Vec<i32>: |p| Ok(p.attr_of::<DenseI32ArrayAttr>()?.iter().map(|&it| it as i32).collect()),
        |p, values| p.list("[", "]", values, |p, value| value.print(p));
    Vec<CooperativeMatrixProperties>: |p| p.list("[", "]", Parser::attr_of::<CooperativeMatrixProperties>),
        |p, products| p.list("[", "]", products, |p, product| {
            write!(p, "#{}", CooperativeMatrixProperties::NAME);
            DialectAttr::print(product, p);
        });
    Sizes: Sizes::parse, |p, sizes| sizes.print(p);
}

impl<T: Field> Field for Option<T> {
    fn parse(p: &mut Parser) -> Result<Self> {
        T::parse(p).map(Some)
    }

    fn print(&self, p: &mut Printer) {
        self.iter().for_each(|value| value.print(p));
    }
}

pub(super) fn verify_op_attr(m: &mut Module, op: Op, name: Name, attr: Attr) -> Result<()> {
    let fits = match m.str(name) {
        name if name == ENTRY_POINT_ABI.name => m.attr_as::<EntryPointAbi>(attr).is_some(),
        name if name == TARGET_ENV.name => m.attr_as::<TargetEnv>(attr).is_some(),
        name => return Err(m.op_error(op, format!("has the unsupported attribute '{name}'"))),
    };
    ensure!(m, op, fits, "needs a #{0}<...> as its '{0}'", m.str(name));
    Ok(())
}

pub(super) fn verify_argument_attr(m: &mut Module, op: Op, argument: usize, name: Name, attr: Attr) -> Result<()> {
    match m.str(name) {
        name if name == INTERFACE_VAR_ABI.name => {
            let abi = m.attr_as::<InterfaceVarAbi>(attr);
            let abi = abi.ok_or_else(|| m.op_error(op, format!("needs a #{name}<...> as an argument's '{name}'")))?;
            let fits = abi.storage_class.is_none() || m.is_scalar(m.signature(op).inputs[argument]);
            ensure!(
                m,
                op,
                fits,
                "'{name}' attribute cannot specify storage class when attaching to a non-scalar value"
            );
        }
        name if name == DECORATION.name => {
            ensure!(
                m,
                op,
                super::Decoration::from_attr(m, attr).is_some(),
                "needs a #{name}<...> as an argument's '{name}'"
            );
        }
        name => return Err(m.op_error(op, format!("has the unsupported attribute '{name}' on an argument"))),
    }
    Ok(())
}
