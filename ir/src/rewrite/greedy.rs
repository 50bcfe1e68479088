//! The driver that rewrites to a fixed point.
//!
//! Each region that is isolated from above is brought to its own fixed point, while it is in the
//! cache, so a change in one function does not cost the others another round.

use super::pattern::Unheard;
use super::worklist::Worklist;
use super::{ConstantPool, Folding, Patterns, RegionSimplification, regions};
use crate::{Block, Builder, Listener, Module, Op, Region, Traits};

/// Applies patterns until none matches. On the way it removes dead ops, folds, gathers constants at
/// the start of each function, and simplifies control flow graphs.
#[derive(Clone, Copy, Debug)]
pub struct Greedy {
    /// Whether a round starts with the first op, or else with the last.
    pub top_down: bool,
    /// Whether ops are folded.
    pub fold: bool,
    /// Whether equal constants are merged and moved to the start of their function.
    pub gather_constants: bool,
    /// What is done to regions with several blocks.
    pub regions: RegionSimplification,
    /// The most rounds over one function.
    pub max_rounds: usize,
    /// The most pattern rewrites in one round. With `None` it is a thousand for each op, which ends
    /// patterns that undo each other.
    pub max_rewrites: Option<usize>,
}

impl Default for Greedy {
    fn default() -> Greedy {
        Greedy {
            top_down: true,
            fold: true,
            gather_constants: true,
            regions: RegionSimplification::Normal,
            max_rounds: 10,
            max_rewrites: None,
        }
    }
}

/// How a run of the [`Greedy`] driver ended.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Outcome {
    /// Whether an op was rewritten, folded or removed as dead.
    pub changed: bool,
    /// Whether it reached a fixed point within its limits. The IR is valid either way.
    pub converged: bool,
}

impl Greedy {
    /// Rewrites the ops inside `root`.
    pub fn apply(&self, m: &mut Module, root: Op, patterns: &Patterns) -> Outcome {
        self.apply_with(m, root, patterns, &mut Unheard)
    }

    /// As [`Greedy::apply`], and tells `listener` of every edit.
    pub fn apply_with(&self, m: &mut Module, root: Op, patterns: &Patterns, listener: &mut dyn Listener) -> Outcome {
        let mut driver = Driver {
            config: self,
            patterns,
            boundary: (!m.has(root, Traits::ISOLATED)).then_some(root),
            worklist: Worklist::new(listener),
            constants: ConstantPool::default(),
            seeded: 0,
            graphs: Vec::new(),
            isolated: Vec::new(),
        };
        let mut outcome = Outcome { changed: false, converged: true };
        let mut scopes = vec![root];
        while let Some(scope) = scopes.pop() {
            for index in 0..m.regions(scope).len() {
                let Outcome { changed, converged } = driver.settle(m, m.region(scope, index));
                outcome = Outcome { changed: outcome.changed || changed, converged: outcome.converged && converged };
                scopes.extend(driver.isolated.drain(..).rev().filter(|&op| !m.is_erased(op)));
            }
        }
        outcome
    }
}

struct Driver<'a> {
    config: &'a Greedy,
    patterns: &'a Patterns,
    /// The root, if uses lead out of it to ops that must be left alone.
    boundary: Option<Op>,
    worklist: Worklist<'a>,
    constants: ConstantPool,
    /// How many ops this round started with.
    seeded: usize,
    /// The regions with several blocks that this round found.
    graphs: Vec<Region>,
    /// The ops that this round did not enter.
    isolated: Vec<Op>,
}

impl Driver<'_> {
    fn settle(&mut self, m: &mut Module, region: Region) -> Outcome {
        for round in 0..self.config.max_rounds {
            if !self.round(m, region) {
                return Outcome { changed: round > 0, converged: true };
            }
        }
        Outcome { changed: self.config.max_rounds > 0, converged: false }
    }

    /// Looks at every op at least once, and returns whether anything changed.
    fn round(&mut self, m: &mut Module, region: Region) -> bool {
        let Some(entry) = m.entry_block(region) else { return false };
        self.constants.restart(entry);
        self.seeded = 0;
        self.isolated.clear();
        let mut changed = self.seed_region(m, region);
        if self.config.top_down {
            self.worklist.reverse();
        }
        changed |= self.drain(m);
        while let Some(graph) = self.graphs.pop() {
            if let Some(owner) = m.region_op(graph).filter(|&owner| !m.is_erased(owner)) {
                let b = &mut Builder::before(m, owner).with_listener(self.worklist.observer());
                changed |= regions::simplify(b, graph, self.config.regions);
            }
        }
        changed
    }

    /// Queues the ops of a region. Returns whether it erased unreachable blocks, which go first
    /// because an op in one may use its own result.
    fn seed_region(&mut self, m: &mut Module, region: Region) -> bool {
        let mut changed = false;
        if m.blocks(region).nth(1).is_some() {
            let owner = m.region_op(region).expect("the region is in an op");
            changed =
                Builder::before(m, owner).with_listener(self.worklist.observer()).erase_unreachable_blocks(region);
            self.graphs.push(region);
        }
        let mut next = m.entry_block(region);
        while let Some(block) = next {
            changed |= self.seed_block(m, block);
            next = m.next_block(block);
        }
        changed
    }

    fn seed_block(&mut self, m: &mut Module, block: Block) -> bool {
        let mut changed = false;
        let mut next = m.first_op(block);
        while let Some(op) = next {
            next = m.next_op(op);
            let traits = m.def(op).traits;
            if traits.contains(Traits::CONSTANT)
                && self.config.gather_constants
                && !self.constants.add(&mut Builder::before(m, op).with_listener(self.worklist.observer()), op)
            {
                continue;
            }
            self.seeded += 1;
            self.worklist.push(op);
            if traits.contains(Traits::ISOLATED) {
                self.isolated.push(op);
                continue;
            }
            for index in 0..m.regions(op).len() {
                changed |= self.seed_region(m, m.region(op, index));
            }
        }
        changed
    }

    fn drain(&mut self, m: &mut Module) -> bool {
        const REWRITES_PER_OP: usize = 1000;
        let mut rewrites_left = self.config.max_rewrites.unwrap_or(REWRITES_PER_OP.saturating_mul(self.seeded));
        let mut changed = false;
        while rewrites_left > 0
            && let Some(op) = self.worklist.pop()
        {
            if m.is_erased(op) || self.boundary.is_some_and(|root| root == op || !m.contains(root, op)) {
                continue;
            }
            let b = &mut Builder::before(m, op).with_listener(&mut self.worklist);
            if b.is_dead(op) {
                b.erase(op);
                changed = true;
            } else if self.config.fold && b.fold(op) != Folding::Unchanged {
                changed = true;
            } else if self.patterns.rewrite(b, op) {
                rewrites_left -= 1;
                changed = true;
            }
        }
        self.worklist.clear();
        changed
    }
}
