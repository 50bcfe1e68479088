//! The walk of the verifier: blocks end in terminators, and definitions dominate their uses.

use super::{declaration, has_hooks};
use crate::builtin::Unregistered;
use crate::dominance::DominatorTree;
use crate::prelude::*;

/// Numbers the blocks as the walk enters them, from 1.
type Visit = u32;

struct Walker<'m> {
    m: &'m mut Module,
    root: Op,
    /// The visit in which each value was defined; 0 before that.
    defined_in: SideTable<Value, Visit>,
    /// For each visit whose values may be used here, how many isolated ops are around it; else 0.
    levels: Vec<u16>,
    isolation: u16,
    /// How many ops are around the walk.
    depth: usize,
    /// Dominance means nothing in a block that is never reached.
    is_unreachable: bool,
    with_hooks: Vec<Op>,
    /// The ops that met their declaration.
    sound: Lookalikes,
}

/// Checks `root` and all that it holds, and returns the ops that have hooks, outer ones first.
pub(super) fn check(m: &mut Module, root: Op) -> Result<Vec<Op>> {
    let mut walker = Walker {
        m,
        root,
        defined_in: SideTable::new(),
        levels: vec![0],
        isolation: 1,
        depth: 0,
        is_unreachable: false,
        with_hooks: Vec::new(),
        sound: Lookalikes::default(),
    };
    walker.op(root)?;
    Ok(walker.with_hooks)
}

impl Walker<'_> {
    #[inline(always)]
    fn op(&mut self, op: Op) -> Result<()> {
        self.op_alone(op)?;
        if self.m.regions(op).is_empty() { Ok(()) } else { self.regions(op) }
    }

    #[inline(never)]
    fn op_alone(&mut self, op: Op) -> Result<()> {
        if self.sound.is_new(self.m, op) {
            declaration::check(self.m, op)?;
        }
        if declaration::depends_on_place(self.m.def(op)) {
            declaration::check_surroundings(self.m, op)?;
        }
        if has_hooks(self.m, op) {
            self.with_hooks.push(op);
        }
        for (index, &value) in self.m.operands(op).iter().enumerate() {
            if self.levels[self.defined_in[value] as usize] != self.isolation {
                self.check_hidden_use(op, index, value)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn check_hidden_use(&self, op: Op, index: usize, value: Value) -> Result<()> {
        let m = &*self.m;
        let is_erased = m.defining_op(value).is_some_and(|source| m.is_erased(source));
        ensure!(
            m,
            op,
            !is_erased && m.defining_region(value).is_some(),
            "uses the erased or detached operand #{index}"
        );
        if let Some(barrier) =
            m.ancestors(op).find(|&outer| m.has(outer, Traits::ISOLATED)).filter(|&it| !m.is_defined_inside(value, it))
        {
            return Err(m
                .op_error(op, "using value defined outside the region")
                .label(m.loc(barrier), "required by region isolation constraints"));
        }
        let is_in_scope =
            || std::iter::once(op).chain(m.ancestors(op)).any(|it| m.parent_region(it) == m.defining_region(value));
        if (self.is_unreachable || !m.is_defined_inside(value, self.root)) && is_in_scope() {
            return Ok(());
        }
        let error = Diagnostic::error(m.loc(op), format!("operand #{index} does not dominate this use"))
            .label(m.value_loc(value), "operand defined here");
        Err(if is_in_scope() { error } else { error.help(super::LEAVES_AS_RESULT) })
    }

    fn regions(&mut self, op: Op) -> Result<()> {
        // Passes recurse as this walk does, so a built module has the limit of a parsed one.
        ensure!(self.m, op, self.depth <= crate::MAX_NESTING, "nests deeper than the limit of {}", crate::MAX_NESTING);
        self.depth += 1;
        let step = u16::from(self.m.has(op, Traits::ISOLATED));
        self.isolation += step;
        for index in 0..self.m.regions(op).len() {
            let region = self.m.region(op, index);
            match self.m.only_block(region) {
                Some(block) => self.only_block(op, block)?,
                None => self.control_flow(op, region)?,
            }
        }
        self.isolation -= step;
        self.depth -= 1;
        Ok(())
    }

    fn only_block(&mut self, owner: Op, block: Block) -> Result<()> {
        let is_unknown = self.m.is::<Unregistered>(owner);
        let visit = self.open();
        if is_unknown || self.m.has(owner, Traits::GRAPH) {
            let m = &*self.m;
            m.ops(block).flat_map(|op| m.results(op)).for_each(|result| self.defined_in[result] = visit);
        }
        self.block(owner, block, visit, !is_unknown && !self.m.has(owner, Traits::NO_TERMINATOR))?;
        self.close(visit);
        Ok(())
    }

    /// Visits the blocks down the dominator tree, so that what is visible is what dominates.
    #[inline(never)]
    fn control_flow(&mut self, owner: Op, region: Region) -> Result<()> {
        let tree = DominatorTree::new(self.m, region);
        if let Some(stray) = tree.blocks().iter().find(|&&block| self.m.block_region(block) != Some(region)) {
            return Err(self.m.op_error(self.m.incoming(*stray)[0].branch, "refers to a block of another region"));
        }
        let mut path: Vec<(Block, Visit)> = Vec::new();
        for block in tree.preorder() {
            while let Some((_, done)) = path.pop_if(|last| !tree.dominates(last.0, block)) {
                self.close(done);
            }
            path.push((block, self.branching_block(owner, block)?));
        }
        let was_unreachable = std::mem::replace(&mut self.is_unreachable, true);
        for block in self.m.blocks(region).filter(|&block| tree.position(block).is_none()).collect::<Vec<_>>() {
            path.push((block, self.branching_block(owner, block)?));
        }
        self.is_unreachable = was_unreachable;
        path.into_iter().for_each(|(_, visit)| self.close(visit));
        Ok(())
    }

    fn branching_block(&mut self, owner: Op, block: Block) -> Result<Visit> {
        let visit = self.open();
        self.block(owner, block, visit, true).map(|()| visit)
    }

    fn block(&mut self, owner: Op, block: Block, visit: Visit, needs_terminator: bool) -> Result<()> {
        if needs_terminator {
            check_terminator(self.m, owner, block)?;
        }
        self.m.arguments(block).iter().for_each(|&argument| self.defined_in[argument] = visit);
        let mut next = self.m.first_op(block);
        while let Some(op) = next {
            self.op(op)?;
            self.m.results(op).for_each(|result| self.defined_in[result] = visit);
            next = self.m.next_op(op);
        }
        Ok(())
    }

    fn open(&mut self) -> Visit {
        self.levels.push(self.isolation);
        self.levels.len() as Visit - 1
    }

    fn close(&mut self, visit: Visit) {
        self.levels[visit as usize] = 0;
    }
}

#[inline(never)]
fn check_terminator(m: &Module, owner: Op, block: Block) -> Result<()> {
    let last =
        m.last_op(block).ok_or_else(|| Diagnostic::error(m.loc(owner), "empty block: expect at least a terminator"))?;
    if m.has(last, Traits::TERMINATOR) || m.is::<Unregistered>(last) {
        return Ok(());
    }
    Err(Diagnostic::error(m.loc(last), format!("block with no terminator, has '{}' last", m.op_name(last))))
}
