//! The operators of C, and the values that they start from.

use spirula_ir::prelude::*;

use super::places::verify_initializer;
use super::types::*;

enum_attr! {
    /// What `emitc.cmp` tests.
    pub enum CmpPredicate: Integer(Type::I64) {
        Eq = 0 "eq", Ne = 1 "ne", Lt = 2 "lt", Le = 3 "le", Gt = 4 "gt", Ge = 5 "ge", ThreeWay = 6 "three_way",
    }
}

/// How tightly the operators of C bind, from the loosest on.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[allow(missing_docs, reason = "the levels are named after their operators")]
pub enum Precedence {
    Conditional,
    LogicalOr,
    LogicalAnd,
    BitwiseOr,
    BitwiseXor,
    BitwiseAnd,
    Equality,
    Order,
    ThreeWay,
    Shift,
    Sum,
    Product,
    Prefix,
    Postfix,
    Atom,
}

/// The interface of an op that is one symbol, before its operand or between its two.
#[derive(Clone, Copy, Debug)]
pub struct Operator(pub &'static str, pub Precedence);

impl Operator {
    /// The operator that an op is.
    pub fn of(m: &Module, op: Op) -> Option<Operator> {
        let Some(cmp) = m.cast::<Cmp>(op) else { return m.def(op).interface().copied() };
        Some(match cmp.predicate(m) {
            CmpPredicate::Eq => Operator("==", Precedence::Equality),
            CmpPredicate::Ne => Operator("!=", Precedence::Equality),
            CmpPredicate::Lt => Operator("<", Precedence::Order),
            CmpPredicate::Le => Operator("<=", Precedence::Order),
            CmpPredicate::Gt => Operator(">", Precedence::Order),
            CmpPredicate::Ge => Operator(">=", Precedence::Order),
            CmpPredicate::ThreeWay => Operator("<=>", Precedence::ThreeWay),
        })
    }
}

const TYPED: &str = "operands attr-dict `:` functional-type(operands, results)";
const LOGICAL: &str = "operands attr-dict `:` type(operands)";

macro_rules! operators {
    ($list:ident; $(
        $op:ident = $name:literal $symbol:literal $precedence:ident ($($operand:ident),+): $types:ident $(, verify $verify:ident)?;
    )*) => {
        ops! {
            $list;
            $(
                #[doc = concat!("C's `", $symbol, "`.")]
                $op = $name ($($operand: $types),+) -> (result: $types)
                    { syntax: TYPED, interfaces: &[&Operator($symbol, Precedence::$precedence)] $(, verify: $verify)? }
            )*
        }
    };
}

operators! {
    BINARY_OPS;
    Add = "emitc.add" "+" Sum (lhs, rhs): VALUE, verify verify_add;
    Sub = "emitc.sub" "-" Sum (lhs, rhs): VALUE, verify verify_sub;
    Mul = "emitc.mul" "*" Product (lhs, rhs): C_NUMBER;
    Div = "emitc.div" "/" Product (lhs, rhs): C_NUMBER;
    Rem = "emitc.rem" "%" Product (lhs, rhs): C_INTEGER;
    BitwiseAnd = "emitc.bitwise_and" "&" BitwiseAnd (lhs, rhs): VALUE;
    BitwiseOr = "emitc.bitwise_or" "|" BitwiseOr (lhs, rhs): VALUE;
    BitwiseXor = "emitc.bitwise_xor" "^" BitwiseXor (lhs, rhs): VALUE;
    BitwiseLeftShift = "emitc.bitwise_left_shift" "<<" Shift (lhs, rhs): VALUE;
    BitwiseRightShift = "emitc.bitwise_right_shift" ">>" Shift (lhs, rhs): VALUE;
}

operators! {
    UNARY_OPS;
    BitwiseNot = "emitc.bitwise_not" "~" Prefix (operand): VALUE;
    UnaryMinus = "emitc.unary_minus" "-" Prefix (operand): VALUE;
    UnaryPlus = "emitc.unary_plus" "+" Prefix (operand): VALUE;
}

ops! {
    OPS;

    /// C's `&&`.
    LogicalAnd = "emitc.logical_and" (lhs: VALUE, rhs: VALUE) => (result: I1)
        { syntax: LOGICAL, interfaces: &[&Operator("&&", Precedence::LogicalAnd)] }

    /// C's `||`.
    LogicalOr = "emitc.logical_or" (lhs: VALUE, rhs: VALUE) => (result: I1)
        { syntax: LOGICAL, interfaces: &[&Operator("||", Precedence::LogicalOr)] }

    /// C's `!`.
    LogicalNot = "emitc.logical_not" (operand: VALUE) => (result: I1)
        { syntax: LOGICAL, interfaces: &[&Operator("!", Precedence::Prefix)] }

    /// One of the comparisons.
    Cmp = "emitc.cmp" (lhs: VALUE, rhs: VALUE) -> (result: VALUE) attrs(predicate: CmpPredicate)
        { syntax: "$predicate `,` operands attr-dict `:` functional-type(operands, results)" }

    /// C's `? :`.
    Conditional = "emitc.conditional" (condition: I1, true_value: VALUE, false_value: VALUE) => (result: VALUE)
        { relations: &[Relation::Same(&["true_value", "false_value", "result"])],
          syntax: "operands attr-dict `:` type($result)" }

    /// A cast in the style of C.
    Cast = "emitc.cast" (source: C_SCALAR) -> (dest: C_SCALAR)
        { syntax: "$source attr-dict `:` type($source) `to` type($dest)" }

    /// A value that never changes.
    Constant = "emitc.constant" () -> (result: VALUE) attrs(value: Initializer)
        { traits: CONSTANT, verify: verify_constant }

    /// Text that is written in place of each use.
    Literal = "emitc.literal" () -> (result: VALUE) attrs(value: StrAttr)
        { traits: PURE, syntax: "$value attr-dict `:` type($result)", verify: verify_literal }
}

/// For each operand, whether it is a pointer, and whether it may be added to one.
fn pointer_roles(m: &Module, op: Op) -> [(bool, bool); 2] {
    let role = |ty| (is::<PointerType>(m, ty), m.is_integer(ty) || is::<OpaqueType>(m, ty));
    [0, 1].map(|index| role(m.ty(m.operand(op, index))))
}

fn verify_add(m: &Module, op: Op) -> Result<()> {
    let [(lhs_points, lhs_counts), (rhs_points, rhs_counts)] = pointer_roles(m, op);
    let fits = (!lhs_points || rhs_counts) && (!rhs_points || lhs_counts);
    ensure!(m, op, fits, "can add only an integer or an opaque value to a pointer");
    Ok(())
}

fn verify_sub(m: &Module, op: Op) -> Result<()> {
    let ([(lhs_points, _), (rhs_points, rhs_counts)], result) = (pointer_roles(m, op), m.ty(m.result(op, 0)));
    ensure!(m, op, lhs_points || !rhs_points, "can subtract a pointer only from a pointer");
    ensure!(m, op, !lhs_points || rhs_points || rhs_counts, "can subtract only an integer or a pointer from a pointer");
    let is_distance = m.is_integer(result) || is::<PtrDiffT>(m, result) || is::<OpaqueType>(m, result);
    ensure!(m, op, !rhs_points || is_distance, "needs an integer result for the distance between pointers");
    Ok(())
}

fn verify_constant(m: &Module, op: Constant) -> Result<()> {
    let is_empty = m.attr_as::<OpaqueAttr>(op.value(m)).is_some_and(|text| m.bytes(text.0).is_empty());
    ensure!(m, op, !is_empty, "needs a value that is not empty");
    verify_initializer(m, op.0, op.value(m))
}

fn verify_literal(m: &Module, op: Literal) -> Result<()> {
    ensure!(m, op, !m.bytes(op.value(m)).is_empty(), "needs a value that is not empty");
    Ok(())
}
