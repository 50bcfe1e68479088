//! The macro that declares ops.

/// Declares ops: for each a typed view with accessors and a `build` function, and an
/// [`OpDef`](crate::OpDef) that shared code reads.
///
/// ```
/// use spirula_ir::prelude::*;
///
/// mod toy {
///     use spirula_ir::prelude::*;
///     ops! {
///         OPS;
///
///         /// The operand times a constant.
///         Scale = "toy.scale" (input: FLOAT_LIKE) => (result: FLOAT_LIKE)
///             attrs(factor: I64Attr) flags(is_exact = "exact")
///             { traits: PURE | SAME_TYPE, syntax: "$input `by` $factor attr-dict `:` type($result)" }
///     }
/// }
/// static TOY: Dialect = Dialect { ops: &[toy::OPS], ..Dialect::new("toy") };
/// # fn main() {}
/// ```
///
/// After the name come these clauses, in this order. All but the first and last may be left out.
///
/// | Clause | Declares | Accessor | In `build` |
/// |---|---|---|---|
/// | `(a: C, b[?]: C, c[*]: C)` | operands | `Value`, `Option<Value>`, `Values` | the same, with `&[Value]` |
/// | `=> (r: C)` | results whose types are inferred | `Value`, `Option<Value>`, `ValueRange` | |
/// | `-> (r: C)` | results whose types are given | the same | last: `Type`, `Option<Type>`, `&[Type]` |
/// | `attrs(a: Kind)` | required attributes | the kind's value | after the operands |
/// | `optional(a: Kind)` | optional attributes | an `Option` | |
/// | `defaults(a: Kind = value)` | attributes with a default | the kind's value | |
/// | `implied(a: Kind = value)` | optional attributes that read as a default | the kind's value | |
/// | `flags(a)` | unit attributes | `bool` | |
/// | `regions(a: C, b[*]: C)` | regions | `Region`, `Vec<Region>` | created empty |
/// | `successors(a, b[*])` | successors | `Block`, `Vec<Block>` | after the attributes |
/// | `{ traits: A \| B, verify: f }` | further fields of the `OpDef` | | |
///
/// An inferred type comes from `SAME_TYPE`, a relation, an `infer` hook or a constraint that allows only one type.
/// Without any of these, the declaration does not compile:
///
/// ```compile_fail,E0080
/// # mod toy { use spirula_ir::prelude::*;
/// ops! {
///     OPS;
///     /// Gives anything.
///     Guess = "toy.guess" (input: ANY) => (result: ANY) {}
/// }
/// # }
/// # fn main() {}
/// ```
///
/// An attribute whose name in text differs from its accessor's is written `name = "inText"`.
/// A hook may take the typed view or a plain `Op`, and `&Module` in place of `&mut Module`.
/// Accessors expect an op that meets its declaration.
#[macro_export]
macro_rules! ops {
    ($list:ident; $(
        $(#[$doc:meta])*
        $op:ident = $name:literal
        ($($operand:ident $([$operand_arity:tt])? : $operand_constraint:expr),* $(,)?)
        $(=> ($($inferred:ident $([$inferred_arity:tt])? : $inferred_constraint:expr),* $(,)?))?
        $(-> ($($given:ident $([$given_arity:tt])? : $given_constraint:expr),* $(,)?))?
        $(attrs($($attr:ident $(= $attr_key:literal)? : $attr_kind:ty),* $(,)?))?
        $(optional($($optional:ident $(= $optional_key:literal)? : $optional_kind:ty),* $(,)?))?
        $(defaults($($default:ident $(= $default_key:literal)? : $default_kind:ty = $default_value:expr),* $(,)?))?
        $(implied($($implied:ident $(= $implied_key:literal)? : $implied_kind:ty = $implied_value:expr),* $(,)?))?
        $(flags($($flag:ident $(= $flag_key:literal)?),* $(,)?))?
        $(regions($($region:ident $([$region_arity:tt])? : $region_constraint:expr),* $(,)?))?
        $(successors($($successor:ident $([$successor_arity:tt])?),* $(,)?))?
        { $($fields:tt)* }
    )*) => {
        pub(crate) static $list: &[&$crate::OpDef] = &[$($op::DEF),*];
        $(
            #[doc = concat!("`", $name, "`:")]
            $(#[$doc])*
            #[derive(Clone, Copy, PartialEq, Eq, Debug)]
            pub struct $op(pub $crate::Op);

            #[allow(dead_code, clippy::too_many_arguments, clippy::wrong_self_convention, reason = "generated for every op")]
            impl $op {
                /// The kind, to match against.
                pub const KIND: $crate::OpKind = $crate::OpKind::of($name);

                /// The declaration.
                pub const DEF: &'static $crate::OpDef = {
                    static DEF: $crate::OpDef = {
                        #[allow(unused_mut, reason = "an op may have no further fields")]
                        let mut def = $crate::OpDef::new(
                            $name,
                            &[$($crate::op_part!(value $operand [$($operand_arity)?] $operand_constraint)),*],
                            &[
                                $($($crate::op_part!(value $inferred [$($inferred_arity)?] $inferred_constraint)),*)?
                                $($($crate::op_part!(value $given [$($given_arity)?] $given_constraint)),*)?
                            ],
                            &[
                                $($($crate::op_part!(slot $attr [$($attr_key)?] $attr_kind, Required),)*)?
                                $($($crate::op_part!(slot $optional [$($optional_key)?] $optional_kind, Optional),)*)?
                                $($($crate::op_part!(slot $default [$($default_key)?] $default_kind, Default(
                                    |m| <$default_kind as $crate::AttrKind>::make(m, $default_value),
                                    |m, attr| <$default_kind as $crate::AttrKind>::read(m, attr) == Some($default_value)
                                )),)*)?
                                $($($crate::op_part!(slot $implied [$($implied_key)?] $implied_kind, Implied(
                                    |m, attr| <$implied_kind as $crate::AttrKind>::read(m, attr) == Some($implied_value)
                                )),)*)?
                                $($($crate::op_part!(slot $flag [$($flag_key)?] $crate::kinds::UnitAttr, Optional),)*)?
                            ],
                            &[$($($crate::RegionDef {
                                name: stringify!($region),
                                variadic: $crate::op_part!(is_variadic $($region_arity)?),
                                constraint: $region_constraint,
                            }),*)?],
                            &[$($($crate::SuccessorDef {
                                name: stringify!($successor),
                                variadic: $crate::op_part!(is_variadic $($successor_arity)?),
                            }),*)?],
                        );
                        $crate::op_fields!(def $op; $($fields)*);
                        $(assert!(
                            def.infers_results(),
                            concat!("nothing gives `", $name, "` the types of (", $(stringify!($inferred), " ",)* "): write `->` for `=>`, or add a relation")
                        );)?
                        def
                    };
                    &DEF
                };

                /// Creates the op at the builder's place.
                #[inline]
                pub fn build(
                    builder: &mut $crate::Builder,
                    $($operand: $crate::op_part!(parameter $crate::Value, $($operand_arity)?),)*
                    $($($attr: <$attr_kind as $crate::AttrKind>::Value,)*)?
                    $($($successor: $crate::op_part!(parameter $crate::Block, $($successor_arity)?),)*)?
                    $($($given: $crate::op_part!(parameter $crate::Type, $($given_arity)?),)*)?
                ) -> $op {
                    let attrs = [$($(<$attr_kind as $crate::AttrKind>::make(builder, $attr)),*)?];
                    $op(builder.build_parts(
                        $op::DEF,
                        &[$($crate::op_part!(slice $operand $($operand_arity)?)),*],
                        &attrs,
                        &[$($($crate::op_part!(slice $successor $($successor_arity)?)),*)?],
                        &[$($($crate::op_part!(slice $given $($given_arity)?)),*)?],
                    ))
                }

                $crate::op_accessors!(operand 0; $($operand [$($operand_arity)?])*);
                $($crate::op_accessors!(result 0; $($inferred [$($inferred_arity)?])*);)?
                $($crate::op_accessors!(result 0; $($given [$($given_arity)?])*);)?
                $crate::op_accessors!(attr 0;
                    $($($attr [always $attr_kind])*)? $($($optional [maybe $optional_kind])*)?
                    $($($default [always $default_kind])*)? $($($implied [or $implied_kind, $implied_value])*)?
                    $($($flag [flag])*)?
                );
                $($crate::op_accessors!(region 0; $($region [$($region_arity)?])*);)?
                $($crate::op_accessors!(successor 0; $($successor [$($successor_arity)?])*);)?
            }

            impl $crate::OpView for $op {
                #[inline]
                fn def() -> &'static $crate::OpDef {
                    $op::DEF
                }
                #[inline]
                fn assume(op: $crate::Op) -> $op {
                    $op(op)
                }
            }

            impl From<$op> for $crate::Op {
                #[inline]
                fn from(view: $op) -> $crate::Op {
                    view.0
                }
            }
        )*
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! op_part {
    (value $name:ident [$($arity:tt)?] $constraint:expr) => {
        $crate::ValueDef { name: stringify!($name), arity: $crate::op_part!(arity $($arity)?), constraint: &const { $constraint } }
    };
    (slot $name:ident [$($key:literal)?] $kind:ty, $($presence:tt)*) => {
        $crate::SlotDef {
            name: stringify!($name),
            key: $crate::key!([$($key,)? stringify!($name)][0]),
            constraint: &<$kind as $crate::AttrKind>::CONSTRAINT,
            presence: $crate::Presence::$($presence)*,
        }
    };
    (arity) => { $crate::Arity::One };
    (arity ?) => { $crate::Arity::Optional };
    (arity *) => { $crate::Arity::Variadic };
    (is_variadic) => { false };
    (is_variadic *) => { true };
    (parameter $ty:ty,) => { $ty };
    (parameter $ty:ty, ?) => { Option<$ty> };
    (parameter $ty:ty, *) => { &[$ty] };
    (slice $name:ident) => { &[$name] };
    (slice $name:ident ?) => { $name.as_slice() };
    (slice $name:ident *) => { $name };
}

#[doc(hidden)]
#[macro_export]
macro_rules! op_fields {
    ($def:ident $op:ident;) => {};
    ($def:ident $op:ident; traits: $($name:ident)|+ $(, $($rest:tt)*)?) => {
        $def.traits = $crate::Traits::empty()$(.union($crate::Traits::$name))+;
        $crate::op_fields!($def $op; $($($rest)*)?);
    };
    ($def:ident $op:ident; implicit_terminator: $terminator:ty $(, $($rest:tt)*)?) => {
        $def.implicit_terminator = Some(<$terminator as $crate::OpView>::def);
        $crate::op_fields!($def $op; $($($rest)*)?);
    };
    ($def:ident $op:ident; $field:ident: $value:expr $(, $($rest:tt)*)?) => {
        $def.$field = $crate::op_fields!(@$field $op $value);
        $crate::op_fields!($def $op; $($($rest)*)?);
    };
    (@syntax $op:ident $value:expr) => { Some($value) };
    (@parse $op:ident $value:expr) => { Some($value) };
    (@branch $op:ident $value:expr) => { Some(&const { $value }) };
    (@names $op:ident $hook:expr) => { Some(|m, op, hints| $hook(m, $crate::view_as($op(op)), hints)) };
    (@verify_symbols $op:ident $hook:expr) => { Some(|m, op, symbols| $hook(m, $crate::view_as($op(op)), symbols)) };
    (@print $($hook:tt)*) => { $crate::op_fields!(@hook $($hook)*) };
    (@infer $($hook:tt)*) => { $crate::op_fields!(@hook $($hook)*) };
    (@verify $($hook:tt)*) => { $crate::op_fields!(@hook $($hook)*) };
    (@fold $($hook:tt)*) => { $crate::op_fields!(@hook $($hook)*) };
    (@canonicalize $($hook:tt)*) => { $crate::op_fields!(@hook $($hook)*) };
    (@hook $op:ident $hook:expr) => { Some(|context, op| $hook(context, $crate::view_as($op(op)))) };
    (@$field:ident $op:ident $value:expr) => { const { $value } };
}

#[doc(hidden)]
#[macro_export]
macro_rules! op_accessors {
    ($sort:ident $index:expr;) => {};
    ($sort:ident $index:expr; $name:ident $form:tt $($rest:tt)*) => {
        $crate::op_accessors!(@$sort $form $name $index);
        $crate::op_accessors!($sort $index + 1; $($rest)*);
    };
    (@operand [] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name $crate::Value, |m, op| m.operand_group(op, $i)[0]); };
    (@operand [?] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name Option<$crate::Value>, |m, op| m.operand_group(op, $i).first().copied()); };
    (@operand [*] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name $crate::Values, |m, op| $crate::Values::from_slice(m.operand_group(op, $i))); };
    (@result [] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name $crate::Value, |m, op| m.result_group(op, $i).get(0).expect("the op has its results")); };
    (@result [?] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name Option<$crate::Value>, |m, op| m.result_group(op, $i).get(0)); };
    (@result [*] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name $crate::ValueRange, |m, op| m.result_group(op, $i)); };
    (@attr [always $kind:ty] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name <$kind as $crate::AttrKind>::Value, |m, op| m.slot_value::<$kind>(op, $i).expect("the op has its attributes")); };
    (@attr [maybe $kind:ty] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name Option<<$kind as $crate::AttrKind>::Value>, |m, op| m.slot_value::<$kind>(op, $i)); };
    (@attr [or $kind:ty, $value:expr] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name <$kind as $crate::AttrKind>::Value, |m, op| m.slot_value::<$kind>(op, $i).unwrap_or($value)); };
    (@attr [flag] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name bool, |m, op| m.slot(op, $i).is_some()); };
    (@region [] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name $crate::Region, |m, op| m.region(op, $i)); };
    (@region [*] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name Vec<$crate::Region>, |m, op| m.regions(op)[$i..].to_vec()); };
    (@successor [] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name $crate::Block, |m, op| m.successors(op)[$i]); };
    (@successor [*] $name:ident $i:expr) => { $crate::op_accessors!(@fn $name Vec<$crate::Block>, |m, op| m.successors(op)[$i..].to_vec()); };
    (@fn $name:ident $ty:ty, |$m:ident, $op:ident| $body:expr) => {
        #[doc = concat!("The op's `", stringify!($name), "`.")]
        #[inline]
        pub fn $name(self, $m: &$crate::Module) -> $ty {
            let $op = self.0;
            $body
        }
    };
}
