//! Type conversion obeys Vulkan's rules for storage buffers, and matches the host's layout.

use proptest::prelude::*;
use spirula::dialects::shapes;
use spirula::dialects::spirv::{self, ArrayType, PointerType, RuntimeArrayType, StructType, Version};
use spirula::ir::convert::TypeConverter;
use spirula::ir::{Module, Type};
use spirula::lowering::to_spirv::{BasicTypeConverter, Environment};

fn elements() -> impl Strategy<Value = String> {
    let scalar = prop::sample::select(&["i8", "i16", "i32", "i64", "f16", "f32", "f64"][..]);
    (scalar, 1..=4)
        .prop_map(|(scalar, lanes)| if lanes == 1 { scalar.into() } else { format!("vector<{lanes}x{scalar}>") })
}

fn composites() -> impl Strategy<Value = String> {
    elements().prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            (1..5, inner.clone()).prop_map(|(count, element)| format!("!spirv.array<{count} x {element}>")),
            prop::collection::vec(inner, 1..5).prop_map(|members| format!("!spirv.struct<({})>", members.join(", "))),
        ]
    })
}

/// Asserts that all parts of a type are aligned and apart. Returns where it ends, and its alignment.
fn check_layout(m: &Module, ty: Type) -> (u32, u32) {
    if let Some(&ArrayType { element, count, stride, .. }) = m.type_as(ty) {
        let (size, alignment) = check_layout(m, element);
        assert!(stride >= size && stride % alignment == 0, "the stride of {}", m.show(ty));
        (stride * count, alignment)
    } else if let Some(StructType { members, .. }) = m.type_as(ty) {
        let (end, alignment) = members.iter().fold((0, 1), |(end, largest), member| {
            let ((size, alignment), offset) = (check_layout(m, member.ty), member.offset.unwrap());
            assert!(offset >= end && offset % alignment == 0, "an offset of {}", m.show(ty));
            (offset + size, alignment.max(largest))
        });
        (end.next_multiple_of(alignment), alignment)
    } else {
        let (bytes, lanes) = (m.bit_width(m.element_type(ty)).unwrap() / 8, m.element_count(ty).unwrap_or(1) as u32);
        (bytes * lanes, bytes * if lanes == 3 { 4 } else { lanes })
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn composites_are_aligned_and_do_not_overlap(text in composites()) {
        let mut m = Module::new(spirula::dialects::registry());
        let ty = m.parse_type(&text).unwrap();
        let laid_out = spirv::with_layout(&mut m, ty).unwrap();
        prop_assert_eq!(Some(check_layout(&m, laid_out).0), spirv::size_in_bytes(&mut m, ty));
    }

    #[test]
    fn a_buffer_has_the_hosts_stride_and_reaches_every_element(
        element in elements(),
        dimensions in prop::collection::vec((1..9u32, 1..40u32), 0..4),
        offset in prop::option::of(0..9u32),
    ) {
        let shape: String = dimensions.iter().map(|(size, _)| format!("{size}x")).collect();
        let strides: Vec<u32> = dimensions.iter().map(|&(_, stride)| stride).collect();
        let shown = offset.map_or("?".into(), |offset| offset.to_string());
        let mut m = Module::new(spirula::dialects::registry());
        let ty = m.parse_type(&format!("memref<{shape}{element}, strided<{strides:?}, offset: {shown}>>")).unwrap();
        let converter = BasicTypeConverter::new(&mut m, Environment::vulkan(Version::V1_5));
        let pointer = converter.convert_type(&mut m, ty).unwrap();

        let block = m.type_as::<PointerType>(pointer).unwrap().pointee;
        let array = m.type_as::<StructType>(block).unwrap().members[0].ty;
        let stride = match offset {
            Some(offset) => {
                check_layout(&m, block);
                let last = offset + dimensions.iter().map(|(size, stride)| (size - 1) * stride).sum::<u32>();
                let array = m.type_as::<ArrayType>(array).unwrap();
                prop_assert!(array.count > last);
                array.stride
            }
            None => m.type_as::<RuntimeArrayType>(array).unwrap().stride,
        };
        prop_assert_eq!(Some(stride.into()), shapes::element_bytes(&m, m.element_type(ty)));
    }
}
