//! C's math functions, which `mlir-runner` finds in its own process.

#[derive(Clone, Copy)]
pub(super) enum Function {
    Unary32(fn(f32) -> f32),
    Unary64(fn(f64) -> f64),
    Binary32(fn(f32, f32) -> f32),
    Binary64(fn(f64, f64) -> f64),
}

impl Function {
    /// The bits of the result, from those of the arguments.
    pub(super) fn apply(self, bits: impl Fn(usize) -> u128) -> u128 {
        let single = |position| f32::from_bits(bits(position) as u32);
        let double = |position| f64::from_bits(bits(position) as u64);
        match self {
            Self::Unary32(function) => function(single(0)).to_bits().into(),
            Self::Unary64(function) => function(double(0)).to_bits().into(),
            Self::Binary32(function) => function(single(0), single(1)).to_bits().into(),
            Self::Binary64(function) => function(double(0), double(1)).to_bits().into(),
        }
    }
}

pub(super) fn find(name: &str) -> Option<Function> {
    macro_rules! functions {
        ($($double:ident / $single:ident: $($function:ident)*;)*) => {
            match name {
                $($(
                    stringify!($function) => Some(Function::$double(libm::Libm::<f64>::$function)),
                    concat!(stringify!($function), "f") => Some(Function::$single(libm::Libm::<f32>::$function)),
                )*)*
                _ => None,
            }
        };
    }
    functions! {
        Unary64 / Unary32: acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 fabs floor
            log log10 log1p log2 round sin sinh sqrt tan tanh trunc;
        Binary64 / Binary32: atan2 copysign fmax fmin fmod hypot pow;
    }
}
