//! The buffers that a `gpu.func` or `gpu.launch` declares as further arguments of its body: first
//! those in workgroup memory, then the private ones.

use spirula_ir::prelude::*;

use super::AddressSpace;

/// The attribute that counts the workgroup attributions.
pub(super) const WORKGROUP_COUNT: Key = Key::new("workgroup_attributions");
/// The attributes of a `gpu.func` that hold a dictionary for each workgroup and each private buffer.
pub(super) const DICTIONARIES: [Key; 2] = [Key::new("workgroup_attrib_attrs"), Key::new("private_attrib_attrs")];

fn workgroup_count(m: &Module, op: Op) -> usize {
    m.attr(op, WORKGROUP_COUNT).and_then(|count| m.as_int(count)).map_or(0, |count| count as usize)
}

pub(super) fn set_workgroup_count(m: &mut Module, op: Op, count: usize) {
    let count = m.int_attr(Type::I64, count as i64);
    m.set_attr(op, WORKGROUP_COUNT, count);
}

/// Declares another workgroup buffer, in a body that has `leading` other arguments.
pub(super) fn add_workgroup(m: &mut Module, op: Op, leading: usize, ty: Type, loc: Loc) -> Value {
    let count = workgroup_count(m, op);
    set_workgroup_count(m, op, count + 1);
    m.insert_argument(m.body(op), leading + count, ty, loc)
}

/// The workgroup attributions and the private ones of an op whose body has `leading` other arguments.
pub(super) fn split(m: &Module, op: Op, leading: usize) -> (&[Value], &[Value]) {
    m.arguments(m.body(op))[leading..].split_at(workgroup_count(m, op))
}

/// Reads `workgroup(%a : type) private(%b : type)`, where either may be left out.
pub(super) fn parse(p: &mut Parser, state: &mut OpState) -> Result<[Vec<Argument>; 2]> {
    let mut list = |keyword| if p.eat(keyword) { p.list("(", ")", Parser::typed_argument) } else { Ok(Vec::new()) };
    let lists = [list("workgroup")?, list("private")?];
    state.set_attr(WORKGROUP_COUNT, p.int_attr(Type::I64, lists[0].len() as i64));
    Ok(lists)
}

/// Writes what [`parse`] reads.
pub(super) fn print(p: &mut Printer, op: Op, leading: usize) {
    let m = p.module();
    let (workgroup, private) = split(m, op, leading);
    for ((open, buffers), list) in [(" workgroup(", workgroup), (" private(", private)].into_iter().zip(DICTIONARIES) {
        if !buffers.is_empty() {
            p.list(open, ")", buffers.iter().enumerate(), |p, (index, &buffer)| {
                p.typed_values(&[buffer]);
                p.optional_dictionary(m.attrs_at(op, list, index));
            });
        }
    }
}

pub(super) fn verify(m: &Module, op: Op, leading: usize) -> Result<()> {
    let least = leading.saturating_add(workgroup_count(m, op));
    ensure!(m, op, m.arguments(m.body(op)).len() >= least, "expected at least {least} arguments to body region");
    let (workgroup, private) = split(m, op, leading);
    for (buffers, expected) in [(workgroup, AddressSpace::Workgroup), (private, AddressSpace::Private)] {
        for ty in m.types_of(buffers) {
            ensure!(m, op, m.as_memref(ty).is_some(), "expected memref type in attribution");
            let space = m.memory_space(ty).and_then(|space| AddressSpace::read(m, space));
            let keyword = expected.keyword();
            ensure!(
                m,
                op,
                space.is_none_or(|space| space == expected),
                "expected memory space {keyword} in attribution"
            );
        }
    }
    Ok(())
}
