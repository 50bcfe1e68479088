//! Attributes that are one of a list of keywords, or a set of them.

use super::{Attr, AttrData};
use crate::{Module, Parser, Printer, Result, Type};

/// How an enumeration is stored and written outside its op's own syntax.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EnumForm {
    /// A plain integer attribute of this type: `2 : i64`. Op syntax shows the keyword.
    Integer(Type),
    /// `#gpu<dim x>`, for the name `gpu.dim`. Op syntax shows `x`.
    Bare(&'static str),
    /// `#arith.overflow<nsw>`, for the name `arith.overflow`. Op syntax shows `<nsw>`.
    Angled(&'static str),
}

/// An enumeration as data. [`enum_attr!`](crate::enum_attr) and [`flags_attr!`](crate::flags_attr)
/// make one; list it in the [`Dialect`](crate::Dialect) unless it is a plain integer.
#[derive(Debug)]
pub struct EnumDef {
    /// How it is stored and written.
    pub form: EnumForm,
    /// Each keyword with its value.
    pub cases: &'static [(&'static str, u32)],
    /// For a set of flags, what is written between two of them, such as `", "` or `"|"`.
    pub separator: Option<&'static str>,
}

impl PartialEq for EnumDef {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}
impl Eq for EnumDef {}
impl std::hash::Hash for EnumDef {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.cases.len().hash(state);
    }
}

impl EnumDef {
    /// The attribute's full name; empty for a plain integer.
    pub const fn name(&self) -> &'static str {
        match self.form {
            EnumForm::Integer(_) => "",
            EnumForm::Bare(name) | EnumForm::Angled(name) => name,
        }
    }

    /// The keyword of one case.
    pub fn keyword(&self, bits: u32) -> Option<&'static str> {
        self.cases.iter().find(|case| case.1 == bits).map(|case| case.0)
    }

    /// The value of a keyword; for flags, of a list of keywords.
    pub fn value(&self, text: &str) -> Option<u32> {
        let one = |word: &str| self.cases.iter().find(|case| case.0 == word).map(|case| case.1);
        match self.separator {
            Some(separator) => text.split(separator.trim()).try_fold(0, |bits, word| Some(bits | one(word.trim())?)),
            None => one(text.trim()),
        }
    }

    /// The attribute of a value.
    #[inline]
    pub fn encode(&'static self, m: &mut Module, bits: u32) -> Attr {
        match self.form {
            EnumForm::Integer(ty) => m.int_attr(ty, bits),
            _ => m.intern_attr(AttrData::Enum(self, bits)),
        }
    }

    /// The value of an attribute, if it is one of this enumeration.
    #[inline]
    pub fn decode(&self, m: &Module, attr: Attr) -> Option<u32> {
        match *m.attr_data(attr) {
            AttrData::Enum(def, bits) if def == self => Some(bits),
            AttrData::Integer { ty, value } if self.form == EnumForm::Integer(ty) => {
                let bits = u32::try_from(value).ok()?;
                let all_flags = || self.cases.iter().fold(0, |all, case| all | case.1);
                let known =
                    if self.separator.is_some() { bits & !all_flags() == 0 } else { self.keyword(bits).is_some() };
                known.then_some(bits)
            }
            _ => None,
        }
    }

    /// Reads a keyword, or several for flags; they may be in quotes.
    pub fn parse_keywords(&self, p: &mut Parser) -> Result<u32> {
        let mut bits = 0;
        loop {
            let loc = p.loc();
            let word = p.keyword_or_string()?;
            bits |= self.value(&word).ok_or_else(|| {
                let known: Vec<_> = self.cases.iter().map(|case| case.0).take(24).collect();
                crate::Diagnostic::error(loc, format!("expected one of [{}], but got '{word}'", known.join(", ")))
                    .suggest(&word, self.cases.iter().map(|case| case.0))
            })?;
            if !self.separator.is_some_and(|separator| p.eat(separator.trim())) {
                return Ok(bits);
            }
        }
    }

    /// Writes the keyword, or the flags with their separator. A keyword that stands for several
    /// flags is used where it fits.
    pub fn print_keywords(&self, p: &mut Printer, mut bits: u32) {
        if let Some(keyword) = self.keyword(bits) {
            return p.write(keyword);
        }
        let with_several = |several| self.cases.iter().filter(move |case| (case.1.count_ones() > 1) == several);
        for &(keyword, flags) in with_several(true).chain(with_several(false)) {
            if flags != 0 && bits & flags == flags {
                bits &= !flags;
                p.write(keyword);
                p.write(self.separator.filter(|_| bits != 0).unwrap_or(""));
            }
        }
    }

    /// Reads the attribute as op syntax shows it.
    pub fn parse(&'static self, p: &mut Parser) -> Result<Attr> {
        let bits = match self.form {
            EnumForm::Angled(_) => p.within("<", ">", |p| self.parse_keywords(p))?,
            _ => self.parse_keywords(p)?,
        };
        Ok(self.encode(p, bits))
    }

    /// Writes the attribute as op syntax shows it.
    pub fn print(&self, p: &mut Printer, bits: u32) {
        let (open, close) = if let EnumForm::Angled(_) = self.form { ("<", ">") } else { ("", "") };
        p.write(open);
        self.print_keywords(p, bits);
        p.write(close);
    }
}

/// Declares an enumeration that ops can use as an attribute.
///
/// ```
/// spirula_ir::enum_attr! {
///     /// An axis of a grid.
///     pub enum Axis: Bare("toy.axis") { X = 0 "x", Y = 1 "y" }
/// }
/// assert_eq!(Axis::Y.keyword(), "y");
/// ```
#[macro_export]
macro_rules! enum_attr {
    ($($(#[$doc:meta])* $vis:vis enum $name:ident: $form:ident($detail:expr) {
        $($(#[$case_doc:meta])* $case:ident = $bits:literal $keyword:literal),+ $(,)?
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
        #[repr(u32)]
        $vis enum $name {
            $(#[doc = concat!("`", $keyword, "`")] $(#[$case_doc])* $case = $bits),+
        }

        impl $name {
            /// Every case.
            pub const ALL: &[$name] = &[$($name::$case),+];

            /// The case with this value.
            #[inline]
            pub fn from_bits(bits: u32) -> Option<$name> {
                match bits { $($bits => Some($name::$case),)+ _ => None }
            }

            /// The case's value.
            #[inline]
            pub const fn bits(self) -> u32 {
                self as u32
            }

            /// The keyword in text.
            pub fn keyword(self) -> &'static str {
                match self { $($name::$case => $keyword),+ }
            }
        }

        $crate::enum_kind!($name, $crate::EnumForm::$form($detail), &[$(($keyword, $bits)),+], None);
    )*};
}

/// Declares a set of flags that ops can use as an attribute.
///
/// ```
/// spirula_ir::flags_attr! {
///     /// Promises about overflow.
///     pub struct Wrap: Angled("toy.wrap") separated by ", " { NONE = 0 "none", NSW = 1 "nsw", NUW = 2 "nuw" }
/// }
/// assert!((Wrap::NSW | Wrap::NUW).contains(Wrap::NUW));
/// ```
#[macro_export]
macro_rules! flags_attr {
    ($($(#[$doc:meta])* $vis:vis struct $name:ident: $form:ident($detail:expr) separated by $separator:literal {
        $($(#[$case_doc:meta])* $case:ident = $bits:literal $keyword:literal),+ $(,)?
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Default)]
        $vis struct $name(u32);

        impl $name {
            $(#[doc = concat!("`", $keyword, "`")] $(#[$case_doc])* pub const $case: $name = $name($bits);)+

            /// The set with these bits, if each is a flag.
            #[inline]
            pub fn from_bits(bits: u32) -> Option<$name> {
                (bits & !<[u32]>::iter(&[$($bits),+]).fold(0, |all, flags| all | flags) == 0).then_some($name(bits))
            }

            /// The set's bits.
            #[inline]
            pub const fn bits(self) -> u32 {
                self.0
            }

            /// Whether all of `flags` are in the set.
            #[inline]
            pub const fn contains(self, flags: $name) -> bool {
                self.0 & flags.0 == flags.0
            }
        }

        impl std::ops::BitOr for $name {
            type Output = $name;
            fn bitor(self, other: $name) -> $name {
                $name(self.0 | other.0)
            }
        }

        impl std::ops::BitAnd for $name {
            type Output = $name;
            fn bitand(self, other: $name) -> $name {
                $name(self.0 & other.0)
            }
        }

        $crate::enum_kind!($name, $crate::EnumForm::$form($detail), &[$(($keyword, $bits)),+], Some($separator));
    )*};
}

#[doc(hidden)]
#[macro_export]
macro_rules! enum_kind {
    ($name:ident, $form:expr, $cases:expr, $separator:expr) => {
        impl $name {
            /// The enumeration as data.
            pub const DEF: &'static $crate::EnumDef = {
                static DEF: $crate::EnumDef = $crate::EnumDef { form: $form, cases: $cases, separator: $separator };
                &DEF
            };
        }

        impl $crate::AttrKind for $name {
            type Value = $name;
            const CONSTRAINT: $crate::AttrConstraint =
                $crate::AttrConstraint::new(stringify!($name), |m, attr| $name::DEF.decode(m, attr).is_some()).syntax(
                    |p| $name::DEF.parse(p),
                    |p, attr| $name::DEF.print(p, $name::DEF.decode(p.module(), attr).unwrap_or(0)),
                );
            #[inline]
            fn read(m: &$crate::Module, attr: $crate::Attr) -> Option<$name> {
                $name::from_bits($name::DEF.decode(m, attr)?)
            }
            #[inline]
            fn make(m: &mut $crate::Module, value: $name) -> $crate::Attr {
                $name::DEF.encode(m, value.bits())
            }
        }
    };
}
