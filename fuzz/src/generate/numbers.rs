//! Arithmetic, comparisons and conversions, on scalars and vectors alike.
//!
//! Operands are first brought into the range on which an op is defined. The bits of a NaN and the sign
//! of a zero from `maxnumf` are not specified, so they never reach a result.

use spirula::ir::FloatKind;

use super::types::{I1, I32, Scalar, Ty};
use super::writer::{Scope, Val, Writer};

impl Writer {
    pub fn constant(&mut self, ty: Ty, bits: u128) -> Val {
        self.op(ty, format!("arith.constant {} : {ty}", ty.splat(bits)))
    }

    pub fn any_constant(&mut self, ty: Ty) -> Val {
        let literal = match self.dice.one_in(2) {
            true => ty.splat(ty.sample(&mut self.dice)),
            false => ty.literal(|| ty.sample(&mut self.dice)),
        };
        self.op(ty, format!("arith.constant {literal} : {ty}"))
    }

    pub fn unary(&mut self, name: &str, x: Val) -> Val {
        self.op(x.ty, format!("{name} {x} : {}", x.ty))
    }

    pub fn binary(&mut self, name: &str, x: Val, y: Val) -> Val {
        self.op(x.ty, format!("{name} {x}, {y} : {}", x.ty))
    }

    pub fn with_constant(&mut self, name: &str, x: Val, bits: u128) -> Val {
        let y = self.constant(x.ty, bits);
        self.binary(name, x, y)
    }

    pub fn compare(&mut self, predicate: &str, x: Val, y: Val) -> Val {
        let name = if x.ty.is_float() { "cmpf" } else { "cmpi" };
        self.op(x.ty.with(I1.scalar), format!("arith.{name} {predicate}, {x}, {y} : {}", x.ty))
    }

    pub fn compare_with(&mut self, predicate: &str, x: Val, bits: u128) -> Val {
        let y = self.constant(x.ty, bits);
        self.compare(predicate, x, y)
    }

    pub fn select(&mut self, condition: Val, x: Val, y: Val) -> Val {
        let mask = if condition.ty.is_vector() { format!("{}, ", condition.ty) } else { String::new() };
        self.op(x.ty, format!("arith.select {condition}, {x}, {y} : {mask}{}", x.ty))
    }

    fn constant_where(&mut self, condition: Val, bits: u128, otherwise: Val) -> Val {
        let constant = self.constant(otherwise.ty, bits);
        self.select(condition, constant, otherwise)
    }

    pub fn cast(&mut self, name: &str, x: Val, to: Ty) -> Val {
        self.op(to, format!("arith.{name} {x} : {} to {to}", x.ty))
    }

    pub fn arithmetic(&mut self) {
        let ty = self.any_type();
        let (x, y) = (self.value(ty), self.value(ty));
        let result = self.operate(x, y);
        self.publish(result);
    }

    /// Some arithmetic on `x`, and mostly on `y` too.
    pub fn operate(&mut self, x: Val, y: Val) -> Val {
        if x.ty.is_float() { self.float_arithmetic(x, y) } else { self.integer_arithmetic(x, y) }
    }

    fn integer_arithmetic(&mut self, x: Val, y: Val) -> Val {
        let ty = x.ty;
        match self.dice.below(12) {
            0 | 1 => {
                let name = self.dice.pick(&["arith.shli", "arith.shrui", "arith.shrsi"]);
                let amount = match self.dice.below(2 * ty.width() as usize) as u128 {
                    known if known < ty.width().into() => self.constant(ty, known),
                    _ => self.with_constant("arith.remui", y, ty.width().into()),
                };
                self.binary(name, x, amount)
            }
            2 | 3 if ty.width() > 1 => self.divide(x, y),
            4 if ty.scalar != Scalar::Index => {
                let name = self.dice.pick(&["math.absi", "math.ctlz", "math.cttz", "math.ctpop"]);
                self.unary(name, x)
            }
            // MLIR cannot lower these on vectors of two dimensions.
            5 if ty.scalar != Scalar::Index
                && ty.width() <= 64
                && (ty.shape.len() < 2 || self.features.unusual_numbers) =>
            {
                let name = self.dice.pick(&["mulsi_extended", "mului_extended", "addui_extended"]);
                let high = if name == "addui_extended" { ty.with(I1.scalar) } else { ty };
                let types = if name == "addui_extended" { format!("{ty}, {high}") } else { ty.to_string() };
                let (low, high) = (self.fresh(ty), self.fresh(high));
                self.line(format!("{low}, {high} = arith.{name} {x}, {y} : {types}"));
                self.publish(high);
                low
            }
            _ => {
                let names = ["addi", "addi", "subi", "muli", "andi", "ori", "xori", "minsi", "maxsi", "minui", "maxui"];
                let name = self.dice.pick(&names);
                self.binary(&format!("arith.{name}"), x, y)
            }
        }
    }

    fn divide(&mut self, x: Val, mut divisor: Val) -> Val {
        let name = self.dice.pick(&["divui", "remui", "ceildivui", "divsi", "remsi", "ceildivsi", "floordivsi"]);
        let least = 1 << (x.ty.width() - 1);
        if self.dice.one_in(2) {
            let bits = x.ty.sample(&mut self.dice) & (least - 1 + least);
            divisor = self.constant(x.ty, if bits == 0 || bits == least - 1 + least { 3 } else { bits });
        } else if !self.commits_fault() {
            let mut is_undefined = self.compare_with("eq", divisor, 0);
            if name.ends_with("si") {
                let (is_least, is_minus_one) =
                    (self.compare_with("eq", x, least), self.compare_with("eq", divisor, u128::MAX));
                let overflows = self.binary("arith.andi", is_least, is_minus_one);
                is_undefined = self.binary("arith.ori", is_undefined, overflows);
            }
            divisor = self.constant_where(is_undefined, 1, divisor);
        }
        self.binary(&format!("arith.{name}"), x, divisor)
    }

    /// Whether to leave out a guard. Never in a parallel loop of the host, whose faults must all be alike. A program
    /// with kernels has few faults elsewhere, since they would keep those from running.
    pub fn commits_fault(&mut self) -> bool {
        let Scope { on_device, is_unordered, .. } = self.scope;
        let odds = if self.features.kernels && !on_device { 40 } else { 6 };
        self.features.faults && (on_device || !is_unordered) && self.dice.one_in(odds)
    }

    fn float_arithmetic(&mut self, x: Val, y: Val) -> Val {
        let ty = x.ty;
        let rounds_exactly = self.features.unusual_numbers || !self.scope.on_device;
        match self.dice.below(12) {
            0 | 1 => {
                let names = [
                    "math.absf",
                    "math.floor",
                    "math.ceil",
                    "math.trunc",
                    "math.round",
                    "math.roundeven",
                    "arith.negf",
                ];
                let name = self.dice.pick(&names);
                self.unary(name, x)
            }
            2 => {
                let name = self.dice.pick(&["arith.maxnumf", "arith.minnumf"]);
                let either_zero = self.binary(name, x, y);
                self.with_constant("arith.addf", either_zero, 0)
            }
            3 => {
                let sign = self.without_nan(y);
                self.binary("math.copysign", x, sign)
            }
            4 | 5 if rounds_exactly => match self.dice.below(5) {
                0 => self.unary("math.sqrt", x),
                1 => self.binary("arith.remf", x, y),
                2 if ty.width() >= 32 => {
                    let z = self.value(ty);
                    self.op(ty, format!("math.fma {x}, {y}, {z} : {ty}"))
                }
                _ => self.binary("arith.divf", x, y),
            },
            _ => {
                let name = self.dice.pick(&["addf", "addf", "subf", "mulf", "mulf", "maximumf", "minimumf"]);
                self.binary(&format!("arith.{name}"), x, y)
            }
        }
    }

    fn without_nan(&mut self, x: Val) -> Val {
        let is_nan = self.compare("uno", x, x);
        self.constant_where(is_nan, 1 << (x.ty.width() - 2), x)
    }

    /// `x`, or zero if it is too small for a normal `f32`. A GPU may flush those when it converts them.
    fn normal(&mut self, x: Val, kind: FloatKind) -> Val {
        let magnitude = self.unary("math.absf", x);
        let is_tiny = self.compare_with("olt", magnitude, kind.round(f32::MIN_POSITIVE.into()));
        self.constant_where(is_tiny, 0, x)
    }

    fn any_comparison(&mut self, ty: Ty) -> Val {
        let (x, y) = (self.value(ty), self.value(ty));
        self.any_comparison_of(x, y)
    }

    pub fn any_comparison_of(&mut self, x: Val, y: Val) -> Val {
        let predicates: &[&str] = match x.ty.is_float() {
            true => &["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"],
            false => &["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"],
        };
        let predicate = self.dice.pick(predicates);
        self.compare(predicate, x, y)
    }

    /// An `i1` that is not likely to be the same every time.
    pub fn condition(&mut self) -> Val {
        match self.dice.pick_from(self.scope.counters.iter().copied()) {
            Some(counter) if self.dice.one_in(3) => {
                let (predicate, limit) =
                    (self.dice.pick(&["slt", "ult", "sge", "ule", "eq", "ne"]), self.dice.below(counter.bound + 1));
                self.compare_with(predicate, counter.value, limit as u128)
            }
            _ if self.dice.one_in(6) => self.value(I1),
            _ => {
                let ty = self.any_scalar();
                self.any_comparison(ty)
            }
        }
    }

    pub fn comparison(&mut self) {
        let ty = self.any_type();
        let condition = if self.dice.one_in(3) { self.condition() } else { self.any_comparison(ty) };
        let (x, y) = (self.value(ty), self.value(ty));
        let chosen = self.select(condition, x, y);
        self.scope.values.push(condition);
        self.publish(chosen);
    }

    pub fn conversion(&mut self) {
        let (from, to) = (self.any_type(), self.any_scalar());
        let x = self.value(from);
        let converted = self.convert(x, from.with(to.scalar));
        self.publish(converted);
    }

    /// Some conversion to another type of the same shape.
    pub fn convert(&mut self, x: Val, to: Ty) -> Val {
        let (from, is_signed) = (x.ty, self.dice.one_in(2));
        let by_way_of = |w: &mut Writer, scalar| {
            let between = w.convert(x, from.with(scalar));
            w.convert(between, to)
        };
        match (from.scalar, to.scalar) {
            _ if from == to => x,
            (Scalar::Index, Scalar::Float(_)) | (Scalar::Float(_), Scalar::Index | Scalar::Int(1)) => {
                by_way_of(self, I32.scalar)
            }
            (Scalar::Float(_), Scalar::Float(_)) if from.width() == to.width() => {
                by_way_of(self, Scalar::Float(FloatKind::F32))
            }
            (Scalar::Float(kind), Scalar::Float(_)) => {
                let x = if self.scope.on_device && !self.features.unusual_numbers { self.normal(x, kind) } else { x };
                self.cast(if from.width() < to.width() { "extf" } else { "truncf" }, x, to)
            }
            (Scalar::Float(_), _) if from.width() == to.width() && self.dice.one_in(2) => self.float_bits(x),
            (Scalar::Float(kind), _) => {
                let magnitude = self.unary("math.absf", x);
                let limit = kind.round(2f64.powi(to.width() as i32 - i32::from(is_signed)));
                let is_outside = self.compare_with("uge", magnitude, limit);
                let inside = self.constant_where(is_outside, 0, if is_signed { x } else { magnitude });
                self.cast(if is_signed { "fptosi" } else { "fptoui" }, inside, to)
            }
            (_, Scalar::Float(_)) => self.cast(if is_signed { "sitofp" } else { "uitofp" }, x, to),
            _ => self.resize(x, to, is_signed),
        }
    }

    /// An integer or index as any other.
    pub fn resize(&mut self, x: Val, to: Ty, is_signed: bool) -> Val {
        match (x.ty.scalar, to.scalar) {
            _ if x.ty == to => x,
            (Scalar::Index, _) | (_, Scalar::Index) => {
                self.cast(if is_signed { "index_cast" } else { "index_castui" }, x, to)
            }
            _ if x.ty.width() > to.width() => self.cast("trunci", x, to),
            _ => self.cast(if is_signed { "extsi" } else { "extui" }, x, to),
        }
    }

    fn float_bits(&mut self, x: Val) -> Val {
        let number = self.without_nan(x);
        self.cast("bitcast", number, x.ty.with(Scalar::Int(x.ty.width())))
    }

    /// An `i32` that depends on every bit of a value.
    pub fn fingerprint(&mut self, x: Val) -> Val {
        let bits = if x.ty.is_float() { self.float_bits(x) } else { x };
        let words = bits.ty.with(I32.scalar);
        let mut sum = self.resize(bits, words, false);
        for shift in (32..bits.ty.width()).step_by(32) {
            let shifted = self.with_constant("arith.shrui", bits, shift.into());
            let word = self.resize(shifted, words, false);
            sum = self.mix(sum, word);
        }
        if sum.ty.is_vector() { self.weighted_sum(sum) } else { sum }
    }

    pub fn mix(&mut self, so_far: Val, next: Val) -> Val {
        let spread = self.with_constant("arith.muli", so_far, 16_777_619);
        self.binary("arith.addi", spread, next)
    }

    /// An `i32` that depends on all values of this region that have no effect on the output yet.
    pub fn digest(&mut self) -> Val {
        let mut digest = None;
        for value in std::mem::take(&mut self.scope.unused) {
            let print = self.fingerprint(value);
            digest = Some(digest.map_or(print, |so_far| self.mix(so_far, print)));
        }
        digest.unwrap_or_else(|| self.constant(I32, 1))
    }

    /// A value of a type that depends on what [`Writer::digest`] does, if only in some bits.
    pub fn summary(&mut self, ty: Ty) -> Val {
        let value = self.value(ty);
        if self.scope.unused.is_empty() || ty.is_vector() {
            return value;
        }
        let digest = self.digest();
        let folded = self.with_constant("arith.remui", digest, 251);
        let rest = self.convert(folded, ty);
        self.binary(if ty.is_float() { "arith.addf" } else { "arith.xori" }, value, rest)
    }
}
