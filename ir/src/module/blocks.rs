//! Blocks and regions.

use super::{Block, BlockData, Module, Op, Point, Region, RegionData, Value};
use crate::table::Handle;
use crate::{Loc, Traits, Type};

/// A branch into a block.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Edge {
    /// The terminator that branches.
    pub branch: Op,
    /// Which of its successors the block is.
    pub successor: u32,
}

/// Declares an iterator over a linked list of the module.
macro_rules! linked_iterator {
    ($(#[$doc:meta])* $name:ident over $table:ident: $item:ty) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $name<'m> {
            module: &'m Module,
            ends: Option<($item, $item)>,
        }

        impl Iterator for $name<'_> {
            type Item = $item;
            #[inline]
            fn next(&mut self) -> Option<$item> {
                let (first, last) = self.ends?;
                self.ends = self.module.$table[first].next.filter(|_| first != last).map(|next| (next, last));
                Some(first)
            }
        }

        impl DoubleEndedIterator for $name<'_> {
            #[inline]
            fn next_back(&mut self) -> Option<$item> {
                let (first, last) = self.ends?;
                self.ends = self.module.$table[last].prev.filter(|_| first != last).map(|prev| (first, prev));
                Some(last)
            }
        }
    };
}

linked_iterator! {
    /// The ops of a block, in order.
    Ops over ops: Op
}
linked_iterator! {
    /// The blocks of a region, in order.
    Blocks over blocks: Block
}

impl Module {
    /// A block's ops. To edit while you iterate, follow [`Module::next_op`] or use [`Module::walk`].
    #[inline]
    pub fn ops(&self, block: Block) -> Ops<'_> {
        Ops { module: self, ends: self.first_op(block).zip(self.last_op(block)) }
    }

    /// A block's ops but for its terminator.
    pub fn ops_before_terminator(&self, block: Block) -> impl DoubleEndedIterator<Item = Op> {
        self.ops(block).filter(|&op| !self.has(op, crate::Traits::TERMINATOR))
    }

    /// A block's first op.
    #[inline]
    pub fn first_op(&self, block: Block) -> Option<Op> {
        self.blocks[block].first
    }

    /// A block's last op.
    #[inline]
    pub fn last_op(&self, block: Block) -> Option<Op> {
        self.blocks[block].last
    }

    /// A block's last op, if it is a terminator.
    #[inline]
    pub fn terminator(&self, block: Block) -> Option<Op> {
        self.last_op(block).filter(|&op| self.has(op, Traits::TERMINATOR))
    }

    /// A block's arguments.
    #[inline]
    pub fn arguments(&self, block: Block) -> &[Value] {
        &self.blocks[block].arguments
    }

    /// The branches into a block, in no particular order.
    pub fn incoming(&self, block: Block) -> &[Edge] {
        &self.blocks[block].incoming
    }

    /// The block that each incoming edge leaves.
    pub fn predecessors(&self, block: Block) -> impl Iterator<Item = Block> {
        self.incoming(block).iter().filter_map(|edge| self.parent_block(edge.branch))
    }

    /// The blocks that a block's last op may branch to.
    pub fn block_successors(&self, block: Block) -> &[Block] {
        self.last_op(block).map_or(&[], |op| self.successors(op))
    }

    /// The region that holds a block.
    #[inline]
    pub fn block_region(&self, block: Block) -> Option<Region> {
        self.blocks[block].parent
    }

    /// The op whose region holds a block.
    #[inline]
    pub fn block_op(&self, block: Block) -> Option<Op> {
        self.region_op(self.block_region(block)?)
    }

    /// The block after this one in its region.
    #[inline]
    pub fn next_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].next
    }

    /// The block before this one in its region.
    #[inline]
    pub fn prev_block(&self, block: Block) -> Option<Block> {
        self.blocks[block].prev
    }

    /// A region's blocks.
    #[inline]
    pub fn blocks(&self, region: Region) -> Blocks<'_> {
        let data = &self.regions[region];
        Blocks { module: self, ends: data.first.zip(data.last) }
    }

    /// A region's first block.
    #[inline]
    pub fn entry_block(&self, region: Region) -> Option<Block> {
        self.regions[region].first
    }

    /// A region's block, if it has exactly one.
    #[inline]
    pub fn only_block(&self, region: Region) -> Option<Block> {
        let data = &self.regions[region];
        data.first.filter(|_| data.first == data.last)
    }

    /// The op that a region belongs to.
    #[inline]
    pub fn region_op(&self, region: Region) -> Option<Op> {
        self.regions[region].parent
    }

    /// An empty region that belongs to no op yet.
    pub fn create_region(&mut self) -> Region {
        self.regions.push(RegionData::default())
    }

    /// An empty block that belongs to no region yet.
    pub fn create_block(&mut self, argument_types: &[Type]) -> Block {
        let block = self.blocks.push(BlockData::default());
        for &ty in argument_types {
            self.add_argument(block, ty, Loc::UNKNOWN);
        }
        block
    }

    /// Adds an empty block at the end of a region.
    pub fn append_block(&mut self, region: Region, argument_types: &[Type]) -> Block {
        let block = self.create_block(argument_types);
        self.move_block(block, region, None);
        block
    }

    /// Adds an argument after a block's others.
    pub fn add_argument(&mut self, block: Block, ty: Type, loc: Loc) -> Value {
        self.insert_argument(block, self.arguments(block).len(), ty, loc)
    }

    /// Adds an argument at `index`.
    pub fn insert_argument(&mut self, block: Block, index: usize, ty: Type, loc: Loc) -> Value {
        let value = self.new_value(ty, block.index(), 0);
        self.blocks[block].arguments.insert(index, value);
        self.blocks[block].argument_locs.insert(index, loc);
        self.renumber_arguments(block, index);
        value
    }

    /// Removes the arguments whose position `keep` refuses. Nothing may use them afterwards.
    pub fn retain_arguments(&mut self, block: Block, mut keep: impl FnMut(usize) -> bool) {
        let data = &mut self.blocks[block];
        let all = data.arguments.iter().copied().zip(data.argument_locs.iter().copied());
        (data.arguments, data.argument_locs) =
            all.enumerate().filter_map(|(index, argument)| keep(index).then_some(argument)).unzip();
        self.renumber_arguments(block, 0);
    }

    pub(crate) fn set_argument_loc(&mut self, block: Block, index: usize, loc: Loc) {
        self.blocks[block].argument_locs[index] = loc;
    }

    fn renumber_arguments(&mut self, block: Block, from: usize) {
        for (position, &argument) in self.blocks[block].arguments.iter().enumerate().skip(from) {
            self.values[argument].position = position as u32;
        }
    }

    /// Moves a block into `region`: before the block `before`, or else to the end.
    pub fn move_block(&mut self, block: Block, region: Region, before: Option<Block>) {
        self.detach_block(block);
        let prev = match before {
            Some(next) => self.blocks[next].prev.replace(block),
            None => self.regions[region].last.replace(block),
        };
        match prev {
            Some(prev) => self.blocks[prev].next = Some(block),
            None => self.regions[region].first = Some(block),
        }
        let data = &mut self.blocks[block];
        (data.parent, data.prev, data.next) = (Some(region), prev, before);
    }

    /// Moves all blocks of `from` into `to`: before the block `before`, or else to the end.
    pub fn move_blocks(&mut self, from: Region, to: Region, before: Option<Block>) {
        assert_ne!(from, to);
        while let Some(block) = self.entry_block(from) {
            self.move_block(block, to, before);
        }
    }

    /// Takes a block out of its region, and keeps its ops.
    pub fn detach_block(&mut self, block: Block) {
        let data = &mut self.blocks[block];
        let Some(region) = data.parent.take() else { return };
        let (prev, next) = (data.prev.take(), data.next.take());
        match prev {
            Some(prev) => self.blocks[prev].next = next,
            None => self.regions[region].first = next,
        }
        match next {
            Some(next) => self.blocks[next].prev = prev,
            None => self.regions[region].last = prev,
        }
    }

    /// Moves `first` and the ops after it into a new block, which follows theirs.
    pub fn split_block(&mut self, first: Op) -> Block {
        let old = self.parent_block(first).expect("the op is in a block");
        let new = self.create_block(&[]);
        if let Some(region) = self.block_region(old) {
            self.move_block(new, region, self.next_block(old));
        }
        let mut next = Some(first);
        while let Some(op) = next {
            next = self.next_op(op);
            self.move_op(op, Point::End(new));
        }
        new
    }
}
