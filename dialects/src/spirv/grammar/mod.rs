//! SPIR-V's enumerations as attributes, and what each enumerant and instruction asks of a target.
//!
//! The other files here are tables that `tools/spirv_tables.py` writes from Khronos's grammar.

use std::marker::PhantomData;

pub use ::spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FPFastMathMode, FPRoundingMode,
    FunctionControl, GlslStd450Op as GlslOpcode, GroupOperation, LinkageType, LoopControl, MemoryAccess, MemoryModel,
    MemorySemantics, Op as Opcode, OpenclStd100Op as OpenClOpcode, PackedVectorFormat, Scope, SelectionControl,
    StorageClass,
};
use spirula_ir::prelude::*;

enum_attr! {
    /// A version of SPIR-V. The value is its minor number.
    pub enum Version: Angled("spirv.version") {
        V1_0 = 0 "v1.0", V1_1 = 1 "v1.1", V1_2 = 2 "v1.2", V1_3 = 3 "v1.3", V1_4 = 4 "v1.4", V1_5 = 5 "v1.5",
        V1_6 = 6 "v1.6",
    }
}

/// The conditions under which a module may use an instruction or enumerant.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Availability {
    /// The first version that has it without an extension, and the last if it was removed.
    pub versions: &'static [Version],
    /// Any one of these allows it. For a capability, these are the ones that it implies.
    pub capabilities: &'static [Capability],
    /// Any one of these brings it to a version that lacks it.
    pub extensions: &'static [Extension],
}

impl Availability {
    /// No conditions.
    pub const ALWAYS: Availability = Availability { versions: &[Version::V1_0], capabilities: &[], extensions: &[] };

    /// The conditions of a core instruction.
    pub fn of(opcode: Opcode) -> Availability {
        instruction_availability(opcode)
    }
}

/// One of SPIR-V's enumerations or sets of flags.
pub trait Enumerant: Copy + 'static {
    /// Its attribute, with the keywords that MLIR's text uses.
    const DEF: &'static EnumDef;
    /// The word that stands for this value in a binary.
    fn to_word(self) -> u32;
    /// The value that a word stands for.
    fn from_word(word: u32) -> Option<Self>;
    /// The conditions of a value or of one flag.
    fn availability(self) -> Availability;

    /// The keyword of a value or of one flag; empty for several flags.
    fn name(self) -> &'static str {
        Self::DEF.keyword(self.to_word()).unwrap_or("")
    }

    /// The value of a keyword, or of several flags parted by `|`.
    fn from_name(name: &str) -> Option<Self> {
        Self::from_word(Self::DEF.value(name)?)
    }

    /// The value as an attribute, such as `#spirv.storage_class<Function>`.
    fn to_attr(self, m: &mut Module) -> Attr {
        Self::DEF.encode(m, self.to_word())
    }

    /// The value of an attribute, if it is of this enumeration.
    fn from_attr(m: &Module, attr: Attr) -> Option<Self> {
        Self::from_word(Self::DEF.decode(m, attr)?)
    }

    /// Reads a keyword, which may be in quotes.
    fn parse(p: &mut Parser) -> Result<Self> {
        let loc = p.loc();
        Self::from_word(Self::DEF.parse_keywords(p)?).ok_or_else(|| Diagnostic::error(loc, "unknown enumerant"))
    }
}

/// The kind of attribute that holds an [`Enumerant`].
pub struct EnumAttr<T>(PhantomData<T>);

impl<T: Enumerant> AttrKind for EnumAttr<T> {
    type Value = T;
    const CONSTRAINT: AttrConstraint =
        AttrConstraint::new("a SPIR-V enumerant of the declared kind", |m, attr| T::DEF.decode(m, attr).is_some())
            .syntax(|p| T::DEF.parse(p), |p, attr| T::DEF.print(p, T::DEF.decode(p.module(), attr).unwrap_or(0)));

    fn read(m: &Module, attr: Attr) -> Option<T> {
        T::from_attr(m, attr)
    }

    fn make(m: &mut Module, value: T) -> Attr {
        value.to_attr(m)
    }
}

macro_rules! availability {
    () => { Availability::ALWAYS };
    ([$($version:ident)*] [$($capability:ident)*] [$($extension:ident)*]) => {
        Availability {
            versions: &[$(Version::$version),*],
            capabilities: &[$(Capability::$capability),*],
            extensions: &[$(Extension::$extension),*],
        }
    };
}

macro_rules! enumerants {
    (values $kind:ident $($table:tt)*) => { enumerants!(None, |it| it as u32, from_u32, $kind $($table)*); };
    (flags $kind:ident $($table:tt)*) => { enumerants!(Some("|"), |it| it.bits(), from_bits, $kind $($table)*); };
    (
        $separator:expr, |$it:ident| $to_word:expr, $from_word:ident,
        $kind:ident = $attr:literal: $($word:literal $name:ident $([$($condition:ident)*])*,)*
    ) => {
        impl Enumerant for $kind {
            const DEF: &'static EnumDef = {
                static DEF: EnumDef = EnumDef {
                    form: EnumForm::Angled($attr),
                    cases: &[$((stringify!($name), $word)),*],
                    separator: $separator,
                };
                &DEF
            };

            fn to_word(self) -> u32 {
                let $it = self;
                $to_word
            }

            fn from_word(word: u32) -> Option<$kind> {
                $kind::$from_word(word)
            }

            fn availability(self) -> Availability {
                match self.to_word() {
                    $($word => availability!($([$($condition)*])*),)*
                    _ => Availability::ALWAYS,
                }
            }
        }
    };
}

macro_rules! extensions {
    ($($name:ident,)*) => {
        /// An extension of SPIR-V.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        #[allow(non_camel_case_types, missing_docs, reason = "each is spelt and defined as Khronos's registry has it")]
        pub enum Extension { $($name),* }

        impl Enumerant for Extension {
            const DEF: &'static EnumDef = {
                static DEF: EnumDef = EnumDef {
                    form: EnumForm::Angled("spirv.ext"),
                    cases: &[$((stringify!($name), Extension::$name as u32)),*],
                    separator: None,
                };
                &DEF
            };

            /// A binary spells an extension out, so this is only its place in the list.
            fn to_word(self) -> u32 {
                self as u32
            }

            fn from_word(word: u32) -> Option<Extension> {
                [$(Extension::$name),*].get(word as usize).copied()
            }

            fn availability(self) -> Availability {
                Availability::ALWAYS
            }
        }
    };
}

macro_rules! instructions {
    ($($opcode:ident $([$($condition:ident)*])*,)*) => {
        fn instruction_availability(opcode: Opcode) -> Availability {
            match opcode {
                $(Opcode::$opcode => availability!($([$($condition)*])*),)*
                _ => Availability::ALWAYS,
            }
        }
    };
}

include!("capabilities.rs");
include!("enumerants.rs");
include!("extensions.rs");
include!("instructions.rs");
