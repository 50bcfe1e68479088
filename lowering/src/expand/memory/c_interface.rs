//! Calls of foreign functions, under the C conventions of MLIR's LLVM lowering.
//!
//! A ranked memref is two pointers, an offset, the sizes and the strides. An unranked one is its
//! rank and a pointer to those. They are passed one by one, or with `llvm.emit_c_interface` as a
//! pointer to a struct of them. Either side may free the first pointer, so the runtime hears of each
//! memref that crosses.

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::eval::{Cast, Operation};
use spirula_dialects::func::{self, FuncBuild};
use spirula_dialects::memref::{self, MemRefBuild, Slice};
use spirula_dialects::rt;
use spirula_dialects::shapes::{self, MAX_UNRANKED_RANK, Mixed, MixedList};
use spirula_ir::prelude::*;

/// The two pointers and the offset.
const HEAD_WORDS: usize = 3;
/// Enough for a struct with any scalar in it.
const STRUCT_ALIGNMENT: u64 = 16;

/// Gives a declaration a body that calls the C function of its name.
///
/// Returns the declaration that the body calls. That one takes only scalars, with pointers as
/// `index`, and has the name to look up in [`rt::c_symbol`].
pub fn bind_to_c(m: &mut Module, declaration: impl Into<Op>) -> Result<Op> {
    let declaration = func::Func(declaration.into());
    let FunctionType { inputs, results } = m.signature(declaration).clone();
    let by_pointer = m.attr(declaration, key!("llvm.emit_c_interface")).is_some();
    let in_struct = results.len() > 1 || results.iter().any(|&ty| m.is_memref(ty));
    let layout = struct_layout(m, &results).filter(|_| in_struct && by_pointer);
    if in_struct && layout.is_none() {
        let error = m.op_error(declaration, "has results that a C function cannot return");
        return Err(error.help("return one scalar, or scalars and ranked memrefs with 'llvm.emit_c_interface'"));
    }
    let name = m.str(declaration.sym_name(m)).to_owned();
    let symbol = m.string_attr(if by_pointer { format!("_mlir_ciface_{name}") } else { name.clone() });
    let table = m.enclosing_symbol_table(declaration).unwrap_or(m.root());
    let foreign_name = SymbolTable::new(m, table).unused_name(m, &format!("{name}.c"));
    let foreign_name = m.str(foreign_name).to_owned();

    let b = &mut Builder::before(m, declaration);
    let foreign = b.fill_region(declaration.body(b), &inputs, |b, parameters| {
        let result_area = layout.as_ref().map(|&(_, bytes)| {
            let ty = b.memref_type(&[bytes as i64], Type::I8, None, None);
            let (area, alignment) = (b.alloca(ty, &[]), b.int_attr(Type::I64, STRUCT_ALIGNMENT));
            b.set_attr(b.defining_op(area).expect("it is a result"), key!("alignment"), alignment);
            area
        });
        let mut arguments: Values = result_area.map(|area| address(b, area)).into_iter().collect();
        for (position, &parameter) in parameters.iter().enumerate() {
            let attrs = b.attrs_at(declaration, function::ARG_ATTRS, position);
            let zero_extends = attrs.is_some_and(|attrs| b.lookup(attrs, key!("llvm.zeroext")).is_some());
            let parameter = as_c_passes_it(b, parameter, zero_extends);
            arguments.extend(c_arguments(b, parameter, by_pointer));
        }
        let in_registers = if result_area.is_some() { &[] } else { &results[..] };
        let c_results: Types = in_registers.iter().map(|&ty| if is_half(ty) { Type::F32 } else { ty }).collect();
        let foreign = b.at(Point::Before(declaration.0), |b| {
            b.declare_function(&foreign_name, &b.types_of(&arguments), &c_results)
        });
        let mut returned = b.call(foreign, &arguments).to_values();
        for (result, &ty) in returned.iter_mut().zip(in_registers).filter(|it| is_half(*it.1)) {
            *result = cast_through(b, *result, &[(Cast::Bits, Type::I32), (Cast::Trunc, Type::I16), (Cast::Bits, ty)]);
        }
        if let Some((area, (offsets, _))) = result_area.zip(layout.as_ref()) {
            returned.extend(results.iter().zip(offsets).map(|(&ty, &offset)| read_field(b, area, offset, ty)));
        }
        func::Return::build(b, &returned);
        foreign
    });
    m.set_attr(foreign, rt::C_SYMBOL, symbol);
    m.set_attr(declaration, rt::TRUSTED, Attr::UNIT);
    Ok(foreign.0)
}

fn is_half(ty: Type) -> bool {
    matches!(ty, Type::F16 | Type::BF16)
}

/// A float of 16 bits lies in the low half of a float register. A narrow integer fills 32 bits: with its sign, unless
/// it is an `i1` or `zero_extends`.
fn as_c_passes_it(b: &mut Builder, value: Value, zero_extends: bool) -> Value {
    let ty = b.ty(value);
    let is_narrow = b.is_scalar(ty) && b.is_integer(ty) && b.int_width(ty).is_some_and(|width| width < 32);
    if is_half(ty) {
        cast_through(b, value, &[(Cast::Bits, Type::I16), (Cast::ExtU, Type::I32), (Cast::Bits, Type::F32)])
    } else if is_narrow && b.is_signless(ty) {
        cast_through(b, value, &[(if zero_extends || ty == Type::I1 { Cast::ExtU } else { Cast::ExtS }, Type::I32)])
    } else {
        value
    }
}

fn cast_through(b: &mut Builder, value: Value, casts: &[(Cast, Type)]) -> Value {
    casts.iter().fold(value, |value, &(cast, ty)| Operation::Cast(cast).create(b, &[value], ty))
}

/// Calls a function of the runtime on addresses, and declares it if this is its first use.
fn call_runtime(b: &mut Builder, name: &str, addresses: &[Value], results: &[Type]) -> Values {
    let caller =
        b.enclosing::<func::Func>(b.defining_op(addresses[0]).expect("it is computed")).expect("it has a body");
    let (table, symbol) = (b.enclosing_symbol_table(caller).unwrap_or(b.root()), b.name(name));
    let declared = SymbolTable::new(b, table).get(symbol).map(func::Func);
    let declare = |b: &mut Builder| b.declare_function(name, &b.types_of(addresses), results);
    let function = declared.unwrap_or_else(|| b.at(Point::Before(caller.0), declare));
    b.call(function, addresses).to_values()
}

fn c_arguments(b: &mut Builder, value: Value, by_pointer: bool) -> Values {
    let ty = b.ty(value);
    let fields = match b.type_data(ty) {
        TypeData::MemRef(_) => descriptor_fields(b, value),
        TypeData::UnrankedMemRef { .. } => unranked_fields(b, value),
        _ => return Values::from_elem(value, 1),
    };
    if !by_pointer {
        return fields;
    }
    let area = words(b, fields.len());
    let start = b.const_index(0);
    write_words(b, area, start, &fields);
    Values::from_elem(address(b, area), 1)
}

fn descriptor_fields(b: &mut Builder, memref: Value) -> Values {
    let (pointer, metadata) = (address(b, memref), memref::ExtractStridedMetadata::build(b, memref));
    let allocated = call_runtime(b, rt::LEND_TO_C, &[pointer], &[Type::INDEX])[0];
    [allocated, pointer].into_iter().chain(b.results(metadata).skip(1)).collect()
}

fn unranked_fields(b: &mut Builder, memref: Value) -> Values {
    let (rank, ty) = (memref::Rank::build(b, memref).result(b), b.ty(memref));
    let widest = memref::dynamic_type(b, ty, MAX_UNRANKED_RANK);
    let widest = b.memref_cast(memref, widest);
    let fields = descriptor_fields(b, widest);
    let (area, (head_and_sizes, strides)) = (words(b, fields.len()), fields.split_at(HEAD_WORDS + MAX_UNRANKED_RANK));
    // The strides overwrite the sizes beyond the rank.
    let (start, after_sizes) = (b.const_index(0), b.add_const(rank, HEAD_WORDS as i64));
    write_words(b, area, start, head_and_sizes);
    write_words(b, area, after_sizes, strides);
    Values::from_slice(&[rank, address(b, area)])
}

/// The offset of each field of a C struct, and its size. `None` unless all are scalars and strided memrefs.
fn struct_layout(m: &Module, fields: &[Type]) -> Option<(Vec<u64>, u64)> {
    let (mut offsets, mut end) = (Vec::new(), 0_u64);
    for &ty in fields {
        let (bytes, alignment) = if (memref::STRIDED_MEMREF.accepts)(m, ty) {
            (8 * descriptor_words(m, ty) as u64, 8)
        } else {
            let bytes = shapes::element_bytes(m, ty).filter(|_| m.is_scalar(ty))?;
            (bytes, bytes)
        };
        let offset = end.next_multiple_of(alignment);
        offsets.push(offset);
        end = offset + bytes;
    }
    Some((offsets, end.next_multiple_of(STRUCT_ALIGNMENT)))
}

fn descriptor_words(m: &Module, ty: Type) -> usize {
    HEAD_WORDS + 2 * m.shape(ty).map_or(0, <[i64]>::len)
}

fn read_field(b: &mut Builder, area: Value, offset: u64, ty: Type) -> Value {
    let view = |b: &mut Builder, shape: &[i64], element| {
        let (shift, view_type) = (b.const_index(offset as i64), b.memref_type(shape, element, None, None));
        memref::View::build(b, area, shift, &[], view_type).result(b)
    };
    if b.is_memref(ty) {
        let count = descriptor_words(b, ty) as i64;
        let words = view(b, &[count], Type::INDEX);
        read_descriptor(b, words, ty)
    } else {
        let cell = view(b, &[], ty);
        b.load(cell, &[])
    }
}

fn read_descriptor(b: &mut Builder, area: Value, ty: Type) -> Value {
    let rank = b.shape(ty).map_or(0, <[i64]>::len);
    let read = |word: usize| {
        let index = b.const_index(word as i64);
        Mixed::Dynamic(b.load(area, &[index]))
    };
    let fields: Vec<Mixed> = (0..HEAD_WORDS + 2 * rank).map(read).collect();
    let ([allocated, pointer], flat) =
        ([0, 1].map(|word| fields[word].value(b)), memref::view_type(b, ty, &[DYNAMIC], None));
    call_runtime(b, rt::ADOPT_FROM_C, &[allocated, pointer], &[]);
    let buffer = rt::FromAddress::build(b, pointer, flat).result(b);
    let [offsets, sizes, strides] =
        [&fields[2..HEAD_WORDS], &fields[HEAD_WORDS..][..rank], &fields[HEAD_WORDS + rank..]]
            .map(MixedList::from_slice);
    let dynamic = memref::dynamic_type(b, ty, rank);
    let memref = Slice { offsets, sizes, strides }.reinterpret(b, buffer, dynamic);
    b.memref_cast(memref, ty)
}

fn words(b: &mut Builder, count: usize) -> Value {
    let ty = b.memref_type(&[count as i64], Type::INDEX, None, None);
    b.alloca(ty, &[])
}

fn write_words(b: &mut Builder, area: Value, start: Value, words: &[Value]) {
    for (distance, &word) in (0..).zip(words) {
        let index = b.add_const(start, distance);
        b.store(word, area, &[index]);
    }
}

fn address(b: &mut Builder, memref: Value) -> Value {
    memref::ExtractAlignedPointerAsIndex::build(b, memref).aligned_pointer(b)
}
