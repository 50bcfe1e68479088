//! Lists such as `[%i, 4, %j]`, which an op stores as an array with gaps and operands that fill them.

use smallvec::SmallVec;
use spirula_ir::prelude::*;

use crate::arith::ArithBuild;

/// An index that is known now, or only at run time.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Mixed {
    /// A number.
    Static(i64),
    /// A value of type `index`.
    Dynamic(Value),
}

/// A short list of [`Mixed`] indices.
pub type MixedList = SmallVec<[Mixed; 4]>;

impl Mixed {
    /// The number, also if a constant op defines it.
    pub fn known(self, m: &Module) -> Option<i64> {
        match self {
            Mixed::Static(number) => Some(number),
            Mixed::Dynamic(value) => m.constant_int(value),
        }
    }

    /// A size as a number, if a constant op defines it. A negative one is no size, and stays for its check to find.
    pub fn folded_size(self, m: &Module) -> Mixed {
        self.known(m).filter(|&size| size >= 0).map_or(self, Mixed::Static)
    }

    /// Whether it is known to be a multiple of `factor`.
    pub fn is_multiple_of(self, m: &Module, factor: i64) -> bool {
        self.known(m).is_some_and(|number| number % factor == 0)
    }

    /// The number, or [`DYNAMIC`].
    pub fn number(self) -> i64 {
        if let Mixed::Static(number) = self { number } else { DYNAMIC }
    }

    /// The index as a value; for a number, a new constant.
    pub fn value(self, b: &mut Builder) -> Value {
        match self {
            Mixed::Static(number) => b.const_index(number),
            Mixed::Dynamic(value) => value,
        }
    }

    /// The wrapping sum. It builds nothing where a number makes that needless.
    pub fn plus(self, b: &mut Builder, other: Mixed) -> Mixed {
        match (self, other) {
            (Mixed::Static(x), Mixed::Static(y)) => Mixed::Static(x.wrapping_add(y)),
            (Mixed::Static(0), only) | (only, Mixed::Static(0)) => only,
            (Mixed::Dynamic(x), y) | (y, Mixed::Dynamic(x)) => {
                let y = y.value(b);
                b.addi(x, y).into()
            }
        }
    }

    /// The wrapping product. It builds nothing where a number makes that needless.
    pub fn times(self, b: &mut Builder, other: Mixed) -> Mixed {
        match (self, other) {
            (Mixed::Static(x), Mixed::Static(y)) => Mixed::Static(x.wrapping_mul(y)),
            (Mixed::Static(0), _) | (_, Mixed::Static(0)) => Mixed::Static(0),
            (Mixed::Static(1), only) | (only, Mixed::Static(1)) => only,
            (Mixed::Dynamic(x), y) | (y, Mixed::Dynamic(x)) => {
                let y = y.value(b);
                b.muli(x, y).into()
            }
        }
    }

    /// How many parts of this positive length cover a size.
    pub fn div_ceil(self, b: &mut Builder, length: i64) -> Mixed {
        let (raised, length) = (self.plus(b, (length - 1).into()).value(b), b.const_index(length));
        let parts = b.divui(raised, length);
        b.constant_int(parts).map_or(parts.into(), Mixed::Static)
    }
}

impl From<Value> for Mixed {
    fn from(value: Value) -> Mixed {
        Mixed::Dynamic(value)
    }
}

impl From<i64> for Mixed {
    fn from(number: i64) -> Mixed {
        Mixed::Static(number)
    }
}

/// How many of the numbers are [`DYNAMIC`].
pub(crate) fn count_dynamic(numbers: &[i64]) -> usize {
    numbers.iter().filter(|&&number| number == DYNAMIC).count()
}

/// The list in which `dynamics` fill the [`DYNAMIC`] gaps of `statics`.
pub fn mixed(statics: &[i64], dynamics: &[Value]) -> MixedList {
    let mut dynamics = dynamics.iter();
    let entry =
        |&number| if number == DYNAMIC { dynamics.next().map(|&it| it.into()) } else { Some(Mixed::Static(number)) };
    statics.iter().filter_map(entry).collect()
}

/// The strides of the identity layout for these sizes, with the products that only run time knows.
pub fn mixed_strides(b: &mut Builder, sizes: &[Mixed]) -> MixedList {
    let mut strides = MixedList::from_elem(1.into(), sizes.len());
    for dim in (1..sizes.len()).rev() {
        strides[dim - 1] = strides[dim].times(b, sizes[dim]);
    }
    strides
}

/// The array and the operands that store a list.
pub fn unmix(list: &[Mixed]) -> (Ints, Values) {
    let dynamic = |&entry| if let Mixed::Dynamic(value) = entry { Some(value) } else { None };
    (list.iter().map(|entry| entry.number()).collect(), list.iter().filter_map(dynamic).collect())
}

/// `custom<DynamicIndexList>($operands, $numbers)`: a list in square brackets.
pub const DYNAMIC_INDEX_LIST: Directive = Directive {
    name: "DynamicIndexList",
    parse: |p, state, parts| parse_mixed(p, state, ["[", "]"], parts[0], parts[1]),
    print: |p, op, parts| {
        if let [Part::Operand(group), Part::Attr(slot)] = *parts {
            let m = p.module();
            let numbers = m.slot_value::<DenseI64ArrayAttr>(op, slot).unwrap_or_default();
            print_mixed(p, ["[", "]"], &mixed(&numbers, m.operand_group(op, group)));
        }
    },
};

/// Reads a list between two brackets into a group of operands and an array attribute.
pub(crate) fn parse_mixed(
    p: &mut Parser,
    state: &mut OpState,
    [open, close]: [&str; 2],
    operands: impl Group,
    numbers: impl Group,
) -> Result<()> {
    let entries: Ints = p.list(open, close, |p| {
        if !p.at("%") {
            return p.integer();
        }
        state.add_operand(operands, p.operand()?);
        Ok(DYNAMIC)
    })?;
    state.set_attr(numbers, p.dense_array(Type::I64, &entries));
    Ok(())
}

/// Writes a list between two brackets.
pub(crate) fn print_mixed(p: &mut Printer, [open, close]: [&str; 2], list: &[Mixed]) {
    p.list(open, close, list, |p, &entry| match entry {
        Mixed::Static(number) => p.integer(number),
        Mixed::Dynamic(value) => p.value(value),
    });
}

/// The list with its constants as numbers, if it has any that `is_allowed`.
pub fn with_constants(m: &Module, list: &[Mixed], is_allowed: fn(i64) -> bool) -> Option<MixedList> {
    let known =
        |&entry: &Mixed| entry.known(m).filter(|&it| it != DYNAMIC && is_allowed(it)).map_or(entry, Mixed::Static);
    Some(list.iter().map(known).collect::<MixedList>()).filter(|folded| folded.as_slice() != list)
}

/// Checks that an op is given a value for each [`DYNAMIC`] in `statics`.
pub(crate) fn verify_dynamic_count(m: &Module, op: Op, what: &str, statics: &[i64], given: usize) -> Result<()> {
    let needed = count_dynamic(statics);
    ensure!(m, op, given == needed, "needs {needed} dynamic {what}, but has {given}");
    Ok(())
}
