//! Axes, memory spaces, and the attributes that map loops to processors.

use spirula_ir::prelude::*;

use crate::spirv::{Enumerant, StorageClass};

enum_attr! {
    /// An axis of a grid or a workgroup.
    pub enum Dimension: Bare("gpu.dim") { X = 0 "x", Y = 1 "y", Z = 2 "z" }

    /// Who shares a buffer: all threads, those of one workgroup, or none.
    pub enum AddressSpace: Angled("gpu.address_space") {
        Global = 1 "global", Workgroup = 2 "workgroup", Private = 3 "private",
    }

    /// What runs the iterations of one dimension of a parallel loop.
    pub enum Processor: Integer(Type::I64) {
        BlockX = 0 "block_x", BlockY = 1 "block_y", BlockZ = 2 "block_z",
        ThreadX = 3 "thread_x", ThreadY = 4 "thread_y", ThreadZ = 5 "thread_z",
        Sequential = 6 "sequential",
    }
}

impl AddressSpace {
    /// Who shares a buffer of this type, however its memory space is spelt: as this attribute, as a
    /// SPIR-V storage class, or as the number that upstream's lowerings give it.
    pub fn of(m: &Module, buffer: Type) -> AddressSpace {
        let Some(space) = m.memory_space(buffer) else { return AddressSpace::Global };
        match (StorageClass::DEF.decode(m, space).and_then(StorageClass::from_word), m.as_int(space)) {
            (Some(StorageClass::Workgroup), _) | (_, Some(3)) => AddressSpace::Workgroup,
            (Some(StorageClass::Private | StorageClass::Function), _) | (_, Some(5 | 6)) => AddressSpace::Private,
            _ => AddressSpace::read(m, space).unwrap_or(AddressSpace::Global),
        }
    }

    /// The type of a row-major buffer in this space.
    pub fn buffer_type(self, m: &mut Module, shape: &[i64], element: Type) -> Type {
        let space = AddressSpace::make(m, self);
        m.memref_type(shape, element, None, Some(space))
    }
}

attr_kinds! {
    /// The sizes of a grid, a cluster or a workgroup along x, y and z.
    pub LaunchSizeAttr: [i64; 3] = "an i32 dense array with 3 elements" {
        read: |m, attr| DenseI32ArrayAttr::read(m, attr)?.as_slice().try_into().ok(),
        make: |m, sizes| m.dense_array(Type::I32, &sizes),
    }
}

const fn mapping(name: &'static str) -> EnumDef {
    #[rustfmt::skip]
    const IDS: &[(&str, u32)] = &[
        ("x", 0), ("y", 1), ("z", 2), ("linear_dim_0", 3), ("linear_dim_1", 4), ("linear_dim_2", 5),
        ("linear_dim_3", 6), ("linear_dim_4", 7), ("linear_dim_5", 8), ("linear_dim_6", 9), ("linear_dim_7", 10),
        ("linear_dim_8", 11), ("linear_dim_9", 12),
    ];
    EnumDef { form: EnumForm::Angled(name), cases: IDS, separator: None }
}

/// `#gpu.block<x>`: maps a dimension of an `scf.forall` to workgroups. As in the mappings below,
/// 0 to 2 are the axes, and the values from 3 on are linear dimensions.
pub static BLOCK_MAPPING: EnumDef = mapping("gpu.block");
/// `#gpu.warpgroup<x>`: maps a dimension to groups of subgroups.
pub static WARPGROUP_MAPPING: EnumDef = mapping("gpu.warpgroup");
/// `#gpu.warp<x>`: maps a dimension to subgroups.
pub static WARP_MAPPING: EnumDef = mapping("gpu.warp");
/// `#gpu.thread<x>`: maps a dimension to threads.
pub static THREAD_MAPPING: EnumDef = mapping("gpu.thread");
/// `#gpu.lane<x>`: maps a dimension to the lanes of a subgroup.
pub static LANE_MAPPING: EnumDef = mapping("gpu.lane");
/// `#gpu.memory_space<workgroup>`: maps data to an [`AddressSpace`].
pub static MEMORY_SPACE_MAPPING: EnumDef = EnumDef {
    form: EnumForm::Angled("gpu.memory_space"),
    cases: &[("global", 1), ("workgroup", 2), ("private", 3)],
    separator: None,
};

/// `#gpu.mask<15>`: the processors that a mapping may use, one bit each.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MappingMask(pub u64);

impl DialectAttr for MappingMask {
    const NAME: &'static str = "gpu.mask";

    fn parse(p: &mut Parser) -> Result<MappingMask> {
        p.within("<", ">", Parser::integer).map(MappingMask)
    }

    fn print(&self, p: &mut Printer) {
        write!(p, "<{}>", self.0);
    }
}

/// `#gpu.loop_dim_map<processor = block_x, map = ..., bound = ...>`: where one dimension of an
/// `scf.parallel` runs.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct LoopDimMap {
    /// What runs the iterations.
    pub processor: Processor,
    /// From the processor's id to the iteration.
    pub map: AffineMap,
    /// From the number of iterations to the number of processors.
    pub bound: AffineMap,
}

impl DialectAttr for LoopDimMap {
    const NAME: &'static str = "gpu.loop_dim_map";

    fn parse(p: &mut Parser) -> Result<LoopDimMap> {
        let (start, mut processor, mut map, mut bound) = (p.loc(), None, None, None);
        p.list::<(), ()>("<", ">", |p| {
            let (loc, name) = (p.loc(), p.keyword()?);
            p.expect("=")?;
            let is_new = match name {
                "processor" => processor.replace(p.attr_of::<Processor>()?).is_none(),
                "map" => map.replace(p.affine_map()?).is_none(),
                "bound" => bound.replace(p.affine_map()?).is_none(),
                _ => false,
            };
            if is_new { Ok(()) } else { Err(unknown_parameter(loc, name)) }
        })?;
        let all = || Some(LoopDimMap { processor: processor?, map: map?, bound: bound? });
        all().ok_or_else(|| Diagnostic::error(start, "expected 'processor', 'map' and 'bound'"))
    }

    fn print(&self, p: &mut Printer) {
        write!(p, "<processor = {}, map = ", self.processor.keyword());
        p.affine_map(&self.map);
        p.write(", bound = ");
        p.affine_map(&self.bound);
        p.write(">");
    }
}

pub(super) fn unknown_parameter(loc: Loc, name: &str) -> Diagnostic {
    Diagnostic::error(loc, format!("duplicate or unknown struct parameter name: {name}"))
}
