//! Finds better homes for the arrays of a private variable.

use rustc_hash::FxHashMap;
use spirula_dialects::arith::{self, ArithBuild};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::{gpu, ub};
use spirula_ir::prelude::*;

/// Splits an array that is indexed only by constants into scalars, for `mem2reg` to promote. Makes
/// a constant of one that is only ever filled with one table of numbers, which is how shaders index
/// such tables; `number` tells its symbol from the kernel's others.
pub fn refine(m: &mut Module, kernel: gpu::Func, array: Value, number: usize) {
    let Some(alloca) = m.defining_op(array).filter(|&op| !m.is_erased(op)) else { return };
    let users: Vec<_> = m.users(array).collect();
    if !users.iter().all(|&user| m.is::<memref::Load>(user) || m.is::<memref::Store>(user)) {
        return;
    }
    let length = m.element_count(m.ty(array)).unwrap_or(0);
    let position = |user| m.constant_int(*m.operands(user).last()?).filter(|position| (0..length).contains(position));
    let stores: Vec<_> = users.iter().copied().filter(|&user| m.is::<memref::Store>(user)).collect();
    if let Some(positions) = users.iter().map(|&user| position(user)).collect::<Option<Vec<_>>>() {
        return split(&mut Builder::before(m, alloca), array, users.into_iter().zip(positions));
    }
    let mut table = FxHashMap::default();
    let mut fills = |&store: &Op| {
        let entry = position(store).zip(arith::constant_bits(m, m.operand(store, 0)));
        entry.is_some_and(|(position, bits)| *table.entry(position).or_insert(bits) == bits)
    };
    if stores.iter().all(&mut fills) && table.len() as i64 * 4 >= length {
        stores.into_iter().for_each(|store| m.erase(store));
        let numbers = (0..length).map(|position| table.get(&position).copied().unwrap_or(0));
        let name = m.name(format!("{}.table{number}", m.str(kernel.sym_name(m))));
        make_constant(m, kernel, name, alloca, numbers);
    }
}

/// Makes each variable zero until it is set. As poison, it would swallow the bits that the shader does set.
pub fn zero_unset(m: &mut Module, kernel: gpu::Func) {
    /// An array this short may yet become values, which a loop over it would prevent.
    const MAX_UNROLLED: i64 = 16;
    for poison in m.find_all::<ub::Poison>(kernel.0) {
        let (ty, b) = (m.ty(poison.result(m)), &mut Builder::before(m, poison));
        let zero = b.const_zero(ty);
        b.replace(poison, &[zero]);
    }
    for alloca in m.find_all::<memref::Alloca>(kernel.0) {
        let (array, b) = (alloca.memref(m), &mut Builder::before(m, alloca));
        b.point = b.after(alloca);
        let (element, length) = (b.element_type(b.ty(array)), b.element_count(b.ty(array)).unwrap_or(0));
        let zero = b.const_zero(element);
        if length <= MAX_UNROLLED {
            for position in 0..length {
                let index = b.const_index(position);
                b.store(zero, array, &[index]);
            }
        } else {
            let [first, end, step] = [0, length, 1].map(|bound| b.const_index(bound));
            b.for_each(first, end, step, |b, index| b.store(zero, array, &[index]));
        }
    }
}

fn split(b: &mut Builder, array: Value, accesses: impl Iterator<Item = (Op, i64)>) {
    let element = b.element_type(b.ty(array));
    let (ty, mut cells) = (b.memref_type(&[], element, None, None), FxHashMap::default());
    for (access, position) in accesses {
        let cell = *cells.entry(position).or_insert_with(|| b.alloca(ty, &[]));
        let stored = b.cast::<memref::Store>(access).map(|_| b.operand(access, 0));
        b.set_operands(access, &[stored.as_slice(), &[cell]].concat());
    }
}

fn make_constant(m: &mut Module, kernel: gpu::Func, name: Name, alloca: Op, numbers: impl Iterator<Item = u128>) {
    let ty = m.ty(m.result(alloca, 0));
    let tensor = m.tensor_type(&[m.element_count(ty).unwrap_or(0)], m.element_type(ty));
    let numbers = m.dense_attr(tensor, numbers);
    let global = memref::Global::build(&mut Builder::before(m, kernel), name, ty);
    m.set_attr(global, key!("initial_value"), numbers);
    m.set_attr(global, key!("constant"), Attr::UNIT);
    m.set_private(global);
    let b = &mut Builder::before(m, alloca);
    let table = memref::GetGlobal::build(b, name, ty);
    b.replace_with(alloca, table);
}
