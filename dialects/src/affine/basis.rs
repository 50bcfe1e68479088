//! Converting between one index and its digits in a mixed radix, the basis.

use spirula_ir::prelude::*;

use super::applied::store_operands;
use crate::shapes::{Mixed, MixedList, count_dynamic, mixed, unmix};

const BASIS: Directive = Directive { name: "Basis", parse: parse_basis, print: print_basis };

ops! {
    OPS;

    /// The digits of an index, highest first. The first has no bound, and the basis may leave its radix out.
    DelinearizeIndex = "affine.delinearize_index" (linear_index: INDEX, dynamic_basis[*]: INDEX) -> (multi_index[*]: INDEX)
        attrs(static_basis: DenseI64ArrayAttr)
        { traits: PURE, directives: &[BASIS], verify: verify_delinearize, fold: fold_delinearize, canonicalize: make_static,
          syntax: "$linear_index `into` custom<Basis>($dynamic_basis, $static_basis) attr-dict `:` type($multi_index)" }

    /// The index with these digits, highest first. `disjoint` promises that each is within its radix.
    LinearizeIndex = "affine.linearize_index" (multi_index[*]: INDEX, dynamic_basis[*]: INDEX) => (linear_index: INDEX)
        attrs(static_basis: DenseI64ArrayAttr) defaults(disjoint: UnitProp = false)
        { traits: PURE, directives: &[BASIS], verify: verify_linearize, fold: fold_linearize, canonicalize: make_static,
          syntax: "(`disjoint` $disjoint^)? ` ` `[` $multi_index `]` `by` custom<Basis>($dynamic_basis, $static_basis)
                   attr-dict `:` type($linear_index)" }
}

fn static_basis(m: &Module, op: Op) -> Ints {
    m.slot_value::<DenseI64ArrayAttr>(op, 0).expect("the op has a basis")
}

fn basis(m: &Module, op: Op) -> MixedList {
    mixed(&static_basis(m, op), m.operand_group(op, 1))
}

/// The radix of each digit but the first.
fn inner_radices(m: &Module, op: Op, digits: usize) -> MixedList {
    let basis = basis(m, op);
    basis[basis.len() + 1 - digits..].into()
}

impl DelinearizeIndex {
    /// The radix of each digit but the first.
    pub fn radices(self, m: &Module) -> MixedList {
        inner_radices(m, self.0, m.results(self).len())
    }
}

impl LinearizeIndex {
    /// The radix of each digit but the first.
    pub fn radices(self, m: &Module) -> MixedList {
        inner_radices(m, self.0, self.multi_index(m).len())
    }
}

fn parse_basis(p: &mut Parser, state: &mut OpState, parts: &[Part]) -> Result<()> {
    let radix = |p: &mut Parser| {
        if p.at("%") { p.operand().map(|it| state.add_operand(parts[0], it)).map(|()| DYNAMIC) } else { p.integer() }
    };
    let statics = p.list("(", ")", radix)?;
    state.set_attr(parts[1], DenseI64ArrayAttr::make(p, statics));
    Ok(())
}

fn print_basis(p: &mut Printer, op: Op, _: &[Part]) {
    p.list("(", ")", basis(p.module(), op), |p, radix| match radix {
        Mixed::Static(number) => write!(p, "{number}"),
        Mixed::Dynamic(value) => p.value(value),
    });
}

fn verify_basis(m: &Module, op: Op, digits: usize, mismatch: &str) -> Result<()> {
    let statics = static_basis(m, op);
    ensure!(m, op, digits > 0 && (statics.len() == digits || statics.len() + 1 == digits), "{mismatch}");
    ensure!(
        m,
        op,
        count_dynamic(&statics) == m.operand_group(op, 1).len(),
        "mismatch between dynamic and static basis"
    );
    Ok(())
}

fn verify_delinearize(m: &Module, op: Op) -> Result<()> {
    verify_basis(
        m,
        op,
        m.results(op).len(),
        "should return an index for each basis element and up to one extra index",
    )?;
    let is_positive = static_basis(m, op).iter().all(|&radix| radix > 0 || radix == DYNAMIC);
    ensure!(m, op, is_positive, "no basis element may be statically non-positive");
    Ok(())
}

fn verify_linearize(m: &Module, op: LinearizeIndex) -> Result<()> {
    verify_basis(
        m,
        op.0,
        op.multi_index(m).len(),
        "should be passed a basis element for each index except possibly the first",
    )
}

/// The digits of `index`, highest first; `None` if a radix is not positive.
pub fn digits_of(mut index: i64, radices: &[i64]) -> Option<Ints> {
    let mut digits = Ints::new();
    for &radix in radices.iter().rev() {
        digits.push(AffineOp::Mod.apply(index, radix)?);
        index = index.div_euclid(radix);
    }
    Some([index].into_iter().chain(digits.into_iter().rev()).collect())
}

/// The index with these `digits`, wrapping.
pub fn index_of(digits: &[i64], radices: &[i64]) -> i64 {
    digits[1..]
        .iter()
        .zip(radices)
        .fold(digits[0], |index, (&digit, &radix)| index.wrapping_mul(radix).wrapping_add(digit))
}

fn known(m: &Module, radices: &[Mixed]) -> Option<Ints> {
    radices.iter().map(|radix| radix.known(m)).collect()
}

fn fold_delinearize(m: &mut Module, op: DelinearizeIndex) -> Option<Folded> {
    let (index, radices) = (op.linear_index(m), op.radices(m));
    if radices.is_empty() {
        return Some(index.into());
    } else if let Some(inverse) = m.defined_by::<LinearizeIndex>(index) {
        let cancels = inverse.disjoint(m) && inverse.radices(m) == radices;
        return cancels.then(|| Folded::Many(inverse.multi_index(m).into_iter().map(FoldResult::Value).collect()));
    }
    let digits = digits_of(m.constant_int(index)?, &known(m, &radices)?)?;
    Some(Folded::Many(digits.into_iter().map(|digit| m.int_attr(Type::INDEX, digit).into()).collect()))
}

fn fold_linearize(m: &mut Module, op: LinearizeIndex) -> Option<Folded> {
    let (digits, radices) = (op.multi_index(m), op.radices(m));
    if radices.is_empty() {
        return Some(digits[0].into());
    } else if let Some(inverse) = m.defined_by::<DelinearizeIndex>(digits[0]) {
        let cancels = m.results(inverse).eq(digits) && inverse.radices(m) == radices;
        return cancels.then(|| inverse.linear_index(m).into());
    }
    let digits: Ints = digits.iter().map(|&digit| m.constant_int(digit)).collect::<Option<_>>()?;
    let index = index_of(&digits, &known(m, &radices)?);
    Some(m.int_attr(Type::INDEX, index).into())
}

/// Writes the radices that are positive constants as numbers.
fn make_static(b: &mut Builder, op: Op) -> bool {
    let simple = |radix: Mixed| radix.known(b).filter(|&number| number > 0).map_or(radix, Mixed::Static);
    let (statics, dynamics) = unmix(&basis(b, op).into_iter().map(simple).collect::<MixedList>());
    let statics = DenseI64ArrayAttr::make(b, statics);
    store_operands(b, op, (key!("static_basis"), statics), "dynamic_basis", &dynamics)
}
