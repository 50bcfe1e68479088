//! The attributes of the dialect.

use spirula_ir::prelude::*;

/// A window has at most this many dimensions.
const MAX_WINDOW_RANK: i64 = 3;

enum_attr! {
    /// What a loop of a structured op is for.
    pub enum IteratorType: Angled("linalg.iterator_type") {
        /// Its steps are independent.
        Parallel = 0 "parallel",
        /// Its steps accumulate into the same elements, in any order.
        Reduction = 1 "reduction",
    }

    /// How a named op reads integers that it converts to the type of its output.
    pub enum TypeFn: Angled("linalg.type_fn") { CastSigned = 0 "cast_signed", CastUnsigned = 1 "cast_unsigned" }

    /// A function of one element of each input.
    pub enum ElementwiseKind: Angled("linalg.elementwise_kind") {
        Exp = 0 "exp", Log = 1 "log", Abs = 2 "abs", Ceil = 3 "ceil", Floor = 4 "floor", NegF = 5 "negf",
        Reciprocal = 6 "reciprocal", Round = 7 "round", Sqrt = 8 "sqrt", Rsqrt = 9 "rsqrt", Square = 10 "square",
        Tanh = 11 "tanh", Erf = 12 "erf",
        Add = 13 "add", Sub = 14 "sub", Mul = 15 "mul", Div = 16 "div", DivUnsigned = 17 "div_unsigned",
        MaxSigned = 18 "max_signed", MinSigned = 19 "min_signed", MaxUnsigned = 20 "max_unsigned",
        MinUnsigned = 21 "min_unsigned", PowF = 22 "powf",
        Select = 23 "select",
    }

    /// The size of a Winograd convolution's output tile, and that of its filter.
    pub enum WinogradSize: Integer(Type::I32) { F2x3 = 0 "F_2_3", F4x3 = 1 "F_4_3", F2x5 = 2 "F_2_5" }
}

impl ElementwiseKind {
    /// How many inputs it takes.
    pub fn arity(self) -> usize {
        1 + usize::from(self >= Self::Add) + usize::from(self == Self::Select)
    }
}

attr_kinds! {
    /// The strides or dilations of a window: `dense<[2, 1]> : tensor<2xi64>`.
    pub WindowSteps: Ints = "a dense list of 64-bit signless integers" {
        read: |m, attr| {
            let dense = m.as_dense(attr).filter(|dense| m.element_type(dense.ty) == Type::I64)?;
            let &[count @ ..=MAX_WINDOW_RANK] = m.shape(dense.ty)? else { return None };
            Some((0..count as usize).map(|position| dense.bits(position) as i64).collect())
        },
        make: |m, steps| {
            let ty = m.tensor_type(&[steps.len() as i64], Type::I64);
            m.dense_attr(ty, steps.into_iter().map(|step| step as u128))
        },
    }
}
