//! Visiting the ops inside an op.

use super::{Block, Module, Op, Region, Value};
use crate::{OpKind, OpView, Traits};

/// The ops inside an op, each before the ops that it holds.
#[derive(Clone)]
pub struct Walk<'m> {
    module: &'m Module,
    root: Op,
    /// The op that was returned last, or the root at first; `None` at the end.
    current: Option<Op>,
    descend: bool,
}

impl Walk<'_> {
    /// Leaves out the ops inside the op that was returned last.
    pub fn skip_regions(&mut self) {
        self.descend = false;
    }

    fn first_from(&self, block: Option<Block>) -> Option<Op> {
        let m = self.module;
        std::iter::successors(block, |&block| m.next_block(block)).find_map(|block| m.first_op(block))
    }

    fn first_in(&self, regions: &[Region]) -> Option<Op> {
        regions.iter().find_map(|&region| self.first_from(self.module.entry_block(region)))
    }

    /// The next op, where that may be in another block.
    #[inline(never)]
    fn beyond(&self, op: Op, descend: bool) -> Option<Op> {
        descend.then(|| self.first_in(self.module.regions(op))).flatten().or_else(|| self.following(op))
    }

    /// The op that follows `op` and all that it holds.
    fn following(&self, mut op: Op) -> Option<Op> {
        let m = self.module;
        while op != self.root {
            let block = m.parent_block(op)?;
            if let Some(next) = m.next_op(op).or_else(|| self.first_from(m.next_block(block))) {
                return Some(next);
            }
            let region = m.block_region(block)?;
            op = m.region_op(region)?;
            let regions = m.regions(op);
            // An op's regions are usually created in order, and a switch can have thousands.
            let position = regions.binary_search(&region).ok().or_else(|| regions.iter().position(|&r| r == region))?;
            if let Some(next) = self.first_in(&regions[position + 1..]) {
                return Some(next);
            }
        }
        None
    }
}

impl Iterator for Walk<'_> {
    type Item = Op;
    #[inline(always)]
    fn next(&mut self) -> Option<Op> {
        let op = self.current?;
        let data = &self.module.ops[op];
        let descend = std::mem::replace(&mut self.descend, true) && data.nesting.is_some();
        self.current = match data.next {
            Some(next) if !descend && op != self.root => Some(next),
            _ => self.beyond(op, descend),
        };
        self.current
    }
}

impl Module {
    /// The ops inside `root` at any depth, each before the ops that it holds.
    #[inline]
    pub fn descendants(&self, root: impl Into<Op>) -> Walk<'_> {
        let root = root.into();
        Walk { module: self, root, current: Some(root), descend: true }
    }

    /// Every `T` inside `root`, outer ones first. It is free if the module never had a `T`.
    pub fn find_all<T: OpView>(&self, root: Op) -> Vec<T> {
        self.find_kinds(root, [T::def().kind]).into_iter().map(T::assume).collect()
    }

    /// Every op of these kinds inside `root`, outer ones first. It is free if the module never had one.
    pub fn find_kinds<const N: usize>(&self, root: impl Into<Op>, kinds: [OpKind; N]) -> Vec<Op> {
        let mut found = Vec::new();
        if self.may_contain_any(&kinds) {
            self.descendants(root).filter(|&op| kinds.contains(&self.kind(op))).for_each(|op| found.push(op));
        }
        found
    }

    /// `root` if it is a `T`, or else every `T` inside it that is in no function and in no other `T`. For functions
    /// and modules, that is far less work than [`Module::find_all`].
    pub fn find_symbols<T: OpView>(&self, root: Op) -> Vec<T> {
        if self.is::<T>(root) || !self.may_contain(T::def().kind) {
            return Vec::from_iter(self.cast(root));
        }
        let (mut found, mut walk) = (Vec::new(), self.descendants(root));
        while let Some(op) = walk.next() {
            found.extend(self.cast::<T>(op));
            if self.is::<T>(op) || self.has(op, Traits::FUNCTION) {
                walk.skip_regions();
            }
        }
        found
    }

    /// The ops directly inside `root`'s regions.
    pub fn children(&self, root: impl Into<Op>) -> impl Iterator<Item = Op> {
        self.regions(root).iter().flat_map(|&region| self.blocks(region)).flat_map(|block| self.ops(block))
    }

    /// Visits the ops inside `root`, each after the ops that it holds, and may edit as it goes.
    ///
    /// The visitor may erase or move the op that it is given, and erase any other. Ops that it puts
    /// next to that op are not visited.
    pub fn walk(&mut self, root: impl Into<Op>, mut visit: impl FnMut(&mut Module, Op)) {
        let Ok(()) = self.try_walk(root, |m, op| {
            visit(m, op);
            Ok::<(), std::convert::Infallible>(())
        });
    }

    /// As [`Module::walk`], until the visitor fails.
    pub fn try_walk<E>(
        &mut self,
        root: impl Into<Op>,
        mut visit: impl FnMut(&mut Module, Op) -> Result<(), E>,
    ) -> Result<(), E> {
        self.walk_inside(root.into(), &mut visit)
    }

    fn walk_inside<E>(&mut self, root: Op, visit: &mut impl FnMut(&mut Module, Op) -> Result<(), E>) -> Result<(), E> {
        for index in 0..self.regions(root).len() {
            let mut next_block = self.entry_block(self.region(root, index));
            while let Some(block) = next_block {
                next_block = self.next_block(block);
                let mut next = self.first_op(block);
                while let Some(op) = next {
                    if !self.is_erased(op) && self.ops[op].nesting.is_some() {
                        self.walk_inside(op, visit)?;
                    }
                    next = self.next_op(op);
                    if !self.is_erased(op) {
                        visit(self, op)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The values that ops inside `root` use but that are defined outside it, in order of first use.
    pub fn captured_values(&self, root: impl Into<Op>) -> Vec<Value> {
        let root = root.into();
        let mut seen = rustc_hash::FxHashSet::default();
        let used = self.descendants(root).flat_map(|op| self.operands(op)).copied();
        used.filter(|&value| !self.is_defined_inside(value, root) && seen.insert(value)).collect()
    }
}
