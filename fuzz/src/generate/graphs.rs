//! Arbitrary control flow graphs: with early exits, and loops that have several exits or entries.
//!
//! Each block takes some fuel, and passes on one less. A branch backwards needs fuel, so all paths end.

use super::control::{declared, typed};
use super::types::{I32, Ty, list};
use super::writer::{Val, Writer};

const FUEL: usize = 8;

impl Writer {
    pub fn graph(&mut self) {
        let types = self.passed_types();
        let results = self.fresh_all(&types);
        self.open(format!("{} = scf.execute_region -> ({}) {{", list(&results), list(&types)));
        self.nested(|w| w.blocks("scf.yield", &types));
        self.close("}");
        self.publish_all(&results);
    }

    /// The successors of each block. Only the first of them may lie backwards, and never alone.
    fn edges(&mut self, count: usize) -> Vec<Vec<usize>> {
        let mut edges = vec![Vec::new(); count];
        for target in 1..count {
            edges[self.dice.within(target.saturating_sub(3)..target)].push(target);
        }
        for (source, targets) in edges.iter_mut().enumerate().take(count - 1) {
            while targets.len() < 3 && self.dice.one_in(targets.len() + 2) {
                targets.push(self.dice.within(source + 1..count));
            }
            if source > 0 && targets.len() < 2 && !self.dice.one_in(3) {
                targets.resize(1, source + 1);
                targets.insert(0, self.dice.within(1..source + 1));
            }
        }
        edges
    }

    /// Writes the blocks of a region, of which some end in `exit` with values of `results`.
    pub fn blocks(&mut self, exit: &str, results: &[Ty]) {
        let (count, label) = (self.dice.within(2..9), self.fresh_id());
        let edges = self.edges(count);
        let inputs: Vec<Vec<Ty>> = (0..count).map(|_| self.passed_types()).collect();
        let dominators = dominators(&edges);
        self.repeat(3);
        self.scope.workgroup = None;
        // What is in scope at the end of each block.
        let mut scopes = Vec::new();
        for (block, targets) in edges.iter().enumerate() {
            let fuel = if block == 0 {
                self.constant(I32, FUEL as u128)
            } else {
                let (fuel, arguments) = (self.fresh(I32), self.fresh_all(&inputs[block]));
                self.reopen(format!("^b{label}_{block}({fuel}: i32, {}):", declared(&arguments)));
                let closest = (0..block).rfind(|other| dominators[block] >> other & 1 == 1).unwrap_or(0);
                self.scope = Clone::clone(&scopes[closest]);
                self.publish_all(&arguments);
                fuel
            };
            if targets.is_empty() {
                self.body_ending_in(exit, results);
            } else {
                self.statements(1);
                let (left, digest) = (self.with_constant("arith.subi", fuel, 1), self.digest());
                let jump = |&target: &usize| {
                    let values = [vec![left], self.values(&inputs[target][..inputs[target].len() - 1]), vec![digest]];
                    format!("^b{label}_{target}({})", typed(&values.concat()))
                };
                let jumps: Vec<String> = targets.iter().map(jump).collect();
                self.branch(&jumps, (targets[0] <= block).then_some(fuel));
            }
            scopes.push(self.scope.clone());
        }
    }

    /// `fuel` is given if the first jump leads backwards.
    fn branch(&mut self, jumps: &[String], fuel: Option<Val>) {
        match (jumps, fuel) {
            ([only], _) => self.line(format!("cf.br {only}")),
            ([back, on], Some(fuel)) => {
                let (has_fuel, wants_to) = (self.compare_with("sgt", fuel, 0), self.condition());
                let repeats =
                    if self.dice.one_in(3) { has_fuel } else { self.binary("arith.andi", has_fuel, wants_to) };
                if self.dice.one_in(2) {
                    return self.line(format!("cf.cond_br {repeats}, {back}, {on}"));
                }
                let leaves = self.with_constant("arith.xori", repeats, 1);
                self.line(format!("cf.cond_br {leaves}, {on}, {back}"));
            }
            ([first, second], None) if !self.dice.one_in(8) => {
                let condition = self.condition();
                self.line(format!("cf.cond_br {condition}, {first}, {second}"));
            }
            _ => {
                let key = self.value(I32);
                let key = self.with_constant("arith.remsi", key, jumps.len() as u128);
                let cases = list(jumps[1..].iter().zip(-1..).map(|(jump, case)| format!("{case}: {jump}")));
                self.line(format!("cf.switch {key} : i32, [default: {}, {cases}]", jumps[0]));
            }
        }
    }
}

/// For each block, a bit for each block that dominates it.
fn dominators(edges: &[Vec<usize>]) -> Vec<u32> {
    let mut sets: Vec<u32> = (0..edges.len()).map(|block| if block == 0 { 1 } else { u32::MAX }).collect();
    for _ in edges {
        for (source, targets) in edges.iter().enumerate() {
            targets.iter().for_each(|&target| sets[target] &= sets[source] | 1 << target);
        }
    }
    sets
}
