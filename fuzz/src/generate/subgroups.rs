//! Subgroup ops that only some threads reach, and that tell which those are.
//!
//! A thread keeps only what concerns its quad, the four lanes around it. So no result depends on the subgroup's size.

use super::types::{I32, INDEX};
use super::writer::{Val, Writer};

impl Writer {
    pub fn lane(&mut self) -> Val {
        let lane = self.op(INDEX, "gpu.lane_id");
        self.resize(lane, I32, false)
    }

    /// A bit for each lane of the quad that gets here together with this one. A word holds half of 64 lanes.
    fn active_in_quad(&mut self, lane: Val) -> Val {
        let (one, position) = (self.constant(I32, 1), self.with_constant("arith.andi", lane, 31));
        let (bit, zero) = (self.binary("arith.shli", one, position), self.constant(I32, 0));
        let is_low = self.compare_with("ult", lane, 32);
        let [low, high] = [(bit, zero), (zero, bit)].map(|(if_low, if_high)| {
            let own = self.select(is_low, if_low, if_high);
            self.op(I32, format!("gpu.subgroup_reduce or {own} : (i32) -> i32"))
        });
        let (word, quad) = (self.select(is_low, low, high), self.with_constant("arith.andi", lane, 28));
        let lowered = self.binary("arith.shrui", word, quad);
        self.with_constant("arith.andi", lowered, 15)
    }

    pub fn vote(&mut self) {
        let Some(lane) = self.scope.lane else { return };
        let active = self.active_in_quad(lane);
        self.publish(active);
    }

    /// A loop that threads leave in different trips, each after a subgroup op on its way out. Another follows the loop.
    pub fn loop_with_exit_path(&mut self) {
        let Some(lane) = self.scope.lane else { return };
        let (key, zero) = (self.value(I32), self.constant(I32, 0));
        let in_quad = self.with_constant("arith.andi", lane, 3);
        let key = self.binary("arith.addi", key, in_quad);
        let last_trip = self.with_constant("arith.remui", key, 3);
        let [trip, next, seen, forwarded, unused, trips, result] = [I32; 7].map(|ty| self.fresh(ty));
        self.open(format!("{trips}, {result} = scf.while ({trip} = {zero}) : (i32) -> (i32, i32) {{"));
        let leaves = self.compare("eq", trip, last_trip);
        self.open(format!("{seen} = scf.if {leaves} -> i32 {{"));
        let active = self.active_in_quad(lane);
        self.line(format!("scf.yield {active} : i32"));
        self.reopen("} else {");
        self.line(format!("scf.yield {zero} : i32"));
        self.close("}");
        let (stays, one) = (self.compare("ne", trip, last_trip), self.constant(I32, 1));
        self.line(format!("{next} = arith.addi {trip}, {one} : i32"));
        self.line(format!("scf.condition({stays}) {next}, {seen} : i32, i32"));
        self.reopen("} do {");
        self.reopen(format!("^bb0({forwarded}: i32, {unused}: i32):"));
        self.line(format!("scf.yield {forwarded} : i32"));
        self.close("}");
        self.publish_all(&[trips, result]);
        self.vote();
    }
}
