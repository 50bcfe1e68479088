//! The [`Module`]: all storage of one program.
//!
//! Ops, blocks, regions and values are 32-bit handles into flat tables. Ops and blocks keep their
//! order in linked lists, and each value links its uses, so inserting, erasing, moving and
//! replacing cost O(1) per op or use. An erased entry keeps its slot, so a stale handle never
//! names something else.

mod attributes;
mod blocks;
mod clone;
mod edit;
mod merge;
mod ops;
mod outline;
mod values;
mod walk;

use std::sync::Arc;

use smallvec::SmallVec;

pub use self::blocks::{Blocks, Edge, Ops};
pub use self::clone::Mapping;
pub use self::edit::Point;
pub use self::outline::Lookalikes;
pub use self::values::{Definition, ValueRange};
pub use self::walk::Walk;
use crate::intern::{Interner, NameData};
use crate::table::{Table, handles};
use crate::{Attr, AttrData, Loc, Name, OpDef, Registry, Source, Type, TypeData, builtin};

handles! {
    /// An operation.
    Op;
    /// A list of ops, with arguments.
    Block;
    /// A list of blocks inside an op.
    Region;
    /// An SSA value: an op's result or a block's argument.
    Value;
    /// One operand of one op.
    Use;
    /// The regions and successors of an op that has some.
    Nesting;
}

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone)]
struct OpData {
    def: &'static OpDef,
    first_operand: u32,
    operand_count: u32,
    first_result: u32,
    result_count: u32,
    /// Where the op's declared attributes start in `Module::slots`.
    first_slot: u32,
    /// A dictionary of the attributes that the op does not declare.
    discardable: Option<Attr>,
    nesting: Option<Nesting>,
    parent: Option<Block>,
    prev: Option<Op>,
    next: Option<Op>,
    loc: Loc,
    slot_count: u16,
    erased: bool,
}
const _: () = assert!(size_of::<OpData>() <= 56, "growing an op is a decision, never an accident");

#[derive(Clone, Default)]
struct NestingData {
    regions: SmallVec<[Region; 4]>,
    successors: SmallVec<[Block; 4]>,
    /// For each successor, where this edge is in that block's `incoming`.
    edge_positions: SmallVec<[u32; 4]>,
}

#[derive(Clone, Default)]
struct BlockData {
    arguments: Values,
    argument_locs: SmallVec<[Loc; 4]>,
    incoming: SmallVec<[Edge; 2]>,
    parent: Option<Region>,
    prev: Option<Block>,
    next: Option<Block>,
    first: Option<Op>,
    last: Option<Op>,
}

#[derive(Clone, Default)]
struct RegionData {
    parent: Option<Op>,
    first: Option<Block>,
    last: Option<Block>,
}

#[derive(Clone)]
struct ValueData {
    ty: Type,
    /// The index of the defining op or block.
    owner: u32,
    /// The argument's position, or `RESULT`.
    position: u32,
    first_use: Option<Use>,
}

const RESULT: u32 = u32::MAX;

#[derive(Clone)]
struct UseData {
    user: Op,
    prev: Option<Use>,
    next: Option<Use>,
}

/// A program: its ops, with the types, attributes and names that they use.
///
/// Handles belong to the module that made them, and to its clones.
#[derive(Clone)]
pub struct Module {
    ops: Table<Op, OpData>,
    nestings: Table<Nesting, NestingData>,
    blocks: Table<Block, BlockData>,
    regions: Table<Region, RegionData>,
    values: Table<Value, ValueData>,
    uses: Table<Use, UseData>,
    /// The value of each use; apart from the links, so that an op's operands are one slice.
    operands: Vec<Value>,
    slots: Vec<Option<Attr>>,
    /// A Bloom filter of the op kinds and dialects that were ever created here.
    created: [u64; 128],
    /// Each trait that one of those ops has.
    created_traits: crate::Traits,
    /// A bit for each of the first types that a value ever had; the last stands for all later ones.
    value_types: u64,
    root: Op,
    registry: Registry,
    pub(crate) names: Interner<Name, NameData>,
    pub(crate) types: Interner<Type, TypeData>,
    pub(crate) attrs: Interner<Attr, AttrData>,
    /// For each long `array<i32>`, the sums of its first elements, from none to all.
    pub(crate) running_sums: rustc_hash::FxHashMap<Attr, Arc<[i64]>>,
    /// The data of `dense_resource` attributes, by key.
    pub(crate) resources: std::collections::BTreeMap<Name, crate::attrs::Resource>,
    pub(crate) source: Arc<Source>,
    /// What passes have said about the program, until a trace writes it.
    pub(crate) remarks: Vec<(Loc, String)>,
}

const _: () = {
    const fn is_shareable<T: Send + Sync + Clone>() {}
    is_shareable::<Module>();
};

impl Module {
    /// A module whose root is an empty `builtin.module`.
    pub fn new(registry: Registry) -> Module {
        let mut m = Module {
            ops: Table::default(),
            nestings: Table::default(),
            blocks: Table::default(),
            regions: Table::default(),
            values: Table::default(),
            uses: Table::default(),
            operands: Vec::new(),
            slots: Vec::new(),
            created: [0; _],
            created_traits: crate::Traits::empty(),
            value_types: 0,
            root: Op::at(0),
            registry,
            // About what a small program has once it is lowered.
            names: Interner::with_capacity(56),
            types: Interner::with_capacity(56),
            attrs: Interner::with_capacity(224),
            running_sums: Default::default(),
            resources: Default::default(),
            source: Arc::default(),
            remarks: Vec::new(),
        };
        m.intern_common_types();
        m.intern_common_attrs();
        m.root = builtin::ModuleOp::create_empty(&mut m, Loc::UNKNOWN).0;
        m
    }

    /// The outermost op: a `builtin.module`, unless the text was parsed with no implicit module.
    #[inline]
    pub fn root(&self) -> Op {
        self.root
    }

    /// Makes `op` the outermost op, and takes it out of its block.
    pub fn set_root(&mut self, op: impl Into<Op>) {
        self.root = op.into();
        self.detach(self.root);
    }

    /// The dialects that the module's text may use.
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// How many ops were ever created here, erased ones included.
    pub fn ops_created(&self) -> usize {
        self.ops.len()
    }

    pub(crate) fn blocks_created(&self) -> usize {
        self.blocks.len()
    }

    /// The op that was created when `count` others had been, unless it is in no block now.
    pub fn op_created_after(&self, count: usize) -> Option<Op> {
        Some(Op::at(count)).filter(|&op| !self.is_erased(op) && self.parent_block(op).is_some())
    }

    /// Makes room for `ops` more ops of ordinary size.
    pub fn reserve(&mut self, ops: usize) {
        self.ops.reserve(ops);
        self.values.reserve(ops);
        self.slots.reserve(ops);
        self.uses.reserve(2 * ops);
        self.operands.reserve(2 * ops);
        self.blocks.reserve(ops / 8);
        self.nestings.reserve(ops / 8);
        self.regions.reserve(ops / 8);
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}
