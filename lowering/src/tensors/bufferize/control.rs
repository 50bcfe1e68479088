//! Tensors that pass through loops and branches.
//!
//! A value that a region only updates stays in its buffer, which the op then need not carry. Any
//! other value is carried as a buffer that its holder owns.

use spirula_dialects::interfaces::{RegionFlow, Wiring};
use spirula_dialects::linalg::Structured;
use spirula_dialects::{memref, scf, tensor, vector};
use spirula_ir::prelude::*;

use super::buffers::{buffer_type, buffer_types};
use super::liveness::{Mention, Scope};
use super::{Bufferizer, Residence, Storage};
use crate::tensors::generic::is_elementwise_map;

/// For each value that an op carries, the place where it is updated, if it stays in one.
type Fixed = Vec<Option<Residence>>;

/// The tensor of the same shape that `value` is an update of.
fn predecessor(m: &Module, value: Value) -> Option<Value> {
    let Definition::Result(op, index) = m.definition(value) else { return None };
    match (m.kind(op), RegionFlow::of(m, op)) {
        (tensor::Insert::KIND | tensor::InsertSlice::KIND | vector::TransferWrite::KIND, _) => Some(m.operand(op, 1)),
        (tensor::Cast::KIND | vector::Scatter::KIND, _) => Some(m.operand(op, 0)),
        (vector::Mask::KIND, _) => predecessor(m, scf::yielded(m, m.body(op))[index]),
        (scf::Forall::KIND, _) => Some(scf::Forall(op).outputs(m)[index]),
        (_, Some(RegionFlow::Choice)) => common_origin(m, op, index),
        (_, Some(RegionFlow::Counted)) => {
            let wiring = Wiring::of(m, op).remove(0);
            is_only_updated(m, &wiring, index).then(|| wiring.sent(m, op)[index])
        }
        _ => {
            let Structured { inputs, outputs, maps, .. } = Structured::of(m, op)?;
            let (dest, map) = (*outputs.get(index)?, &maps[inputs.len() + index]);
            let is_in_step =
                |(&input, other): (&Value, &AffineMap)| input != dest || other == map && is_elementwise_map(map);
            inputs.iter().zip(&maps).all(is_in_step).then_some(dest)
        }
    }
}

/// The earliest tensor of which `value` is an update by the ops inside `owner`.
pub(super) fn origin(m: &Module, value: Value, owner: Op) -> Value {
    let earlier = |&value: &Value| m.is_defined_inside(value, owner).then(|| predecessor(m, value)).flatten();
    std::iter::successors(Some(value), earlier).last().unwrap_or(value)
}

/// Whether what a loop yields at a position is an update of what it got there.
fn is_only_updated(m: &Module, wiring: &Wiring, position: usize) -> bool {
    let (argument, next) = (wiring.argument(m, position), wiring.sent(m, wiring.senders[1])[position]);
    Some(origin(m, next, wiring.senders[0])) == argument
}

/// The tensor from before a branching op of which each branch yields an update as a result.
fn common_origin(m: &Module, op: Op, index: usize) -> Option<Value> {
    let mut origins = m.regions(op).iter().map(|&region| {
        let yielded = scf::yielded(m, m.only_block(region)?)[index];
        Some(origin(m, yielded, op)).filter(|&origin| !m.is_defined_inside(origin, op))
    });
    let first = origins.next()??;
    (origins.all(|origin| origin == Some(first)) && m.ty(first) == m.ty(m.result(op, index))).then_some(first)
}

impl Bufferizer {
    pub(super) fn choice(&mut self, b: &mut Builder, scope: &Scope, op: Op) -> Result<()> {
        let (mut fixed, mut origins) = (Fixed::new(), Values::new());
        for (index, result) in b.results(op).enumerate() {
            let origin = b.is_tensor(b.ty(result)).then(|| common_origin(b, op, index)).flatten();
            let is_free = |&origin: &Value| {
                !origins.contains(&origin) && self.can_overwrite(b, scope, origin, |alias, _| alias == origin)
            };
            let origin = origin.filter(is_free);
            origins.extend(origin);
            fixed.push(origin.map(|origin| self.place(origin).clone()));
        }
        let blocks: Vec<Block> = b.regions(op).iter().filter_map(|&region| b.entry_block(region)).collect();
        // Whichever branch runs takes over the buffers for which this op is the last user.
        let is_spent = |&tensor: &Value| {
            let Some(place) = self.places.get(&tensor) else { return false };
            let storage = &self.storages[place.storage];
            let stays = fixed.iter().flatten().any(|fixed| fixed.storage == place.storage);
            let is_needed = storage.tensors.iter().any(|&alias| scope.is_used_later(alias));
            storage.home == Some(scope.block) && storage.owned.is_some() && !stays && !is_needed
        };
        let always_runs = blocks.len() == b.regions(op).len();
        let spent: Values = scope.used_now().iter().copied().filter(|it| always_runs && is_spent(it)).collect();
        let storages =
            Vec::from_iter(spent.iter().map(|&it| self.place(it).storage).map(|id| (id, self.storages[id].clone())));
        for block in blocks {
            for (id, storage) in &storages {
                self.storages[*id] = Storage { home: Some(block), ..storage.clone() };
            }
            let lent = self.lend(block, &fixed, origins.iter().copied());
            self.block(b, block, &spent, |this, b, scope, end| this.send(b, scope, end, &lent))?;
        }
        self.places.extend(origins.into_iter().zip(fixed.iter().flatten().cloned()));
        self.receive_results(b, scope, op, &fixed);
        Ok(())
    }

    pub(super) fn counted_loop(&mut self, b: &mut Builder, scope: &Scope, op: Op) -> Result<()> {
        let wiring = Wiring::of(b, op).remove(0);
        let inits = Values::from(wiring.sent(b, op));
        let stays = |position: usize| b.is_tensor(b.ty(inits[position])) && is_only_updated(b, &wiring, position);
        let stays: Vec<bool> = (0..inits.len()).map(stays).collect();
        let fixed = self.fix(b, scope, op, &inits, &stays);
        self.send_inits(b, scope, op, &fixed);

        let body = b.body(op);
        let carried = Values::from(&b.arguments(body)[1..]);
        let staying = carried.iter().zip(&stays).filter_map(|(&argument, &stays)| stays.then_some(argument));
        let lent = self.lend(body, &fixed, staying);
        self.carrying_block(b, body, &carried, &lent, &lent)?;
        self.receive_results(b, scope, op, &fixed);
        Ok(())
    }

    pub(super) fn while_loop(&mut self, b: &mut Builder, scope: &Scope, op: Op) -> Result<()> {
        let [inward, outward] = [b.operands(op).len(), b.results(op).len()].map(|width| vec![None; width]);
        self.send_inits(b, scope, op, &inward);
        for (region, taken, sent) in [(0, &inward, &outward), (1, &outward, &inward)] {
            let block = b.entry_block(b.region(op, region)).expect("the loop has two blocks");
            self.carrying_block(b, block, &Values::from(b.arguments(block)), taken, sent)?;
        }
        self.receive_results(b, scope, op, &outward);
        Ok(())
    }

    pub(super) fn forall(&mut self, b: &mut Builder, scope: &Scope, op: scf::Forall) -> Result<()> {
        let (outputs, body) = (op.outputs(b), b.body(op));
        let fixed = self.fix(b, scope, op.0, &outputs, &vec![true; outputs.len()]);
        let counters = b.arguments(body).len() - outputs.len();
        self.lend(body, &fixed, b.arguments(body)[counters..].to_vec());
        self.block(b, body, &[], |this, b, _, end| {
            for insertion in b.children(end).collect::<Vec<_>>() {
                b.loc = b.loc(insertion);
                if !this.is_in_its_slice(b, insertion) {
                    this.write_slice(b, insertion, this.place(b.operand(insertion, 1)));
                }
                b.erase(insertion);
            }
            Ok(())
        })?;
        b.retain_arguments(body, |position| position < counters);
        b.set_operand_group(op, "outputs", &[]);
        self.receive_results(b, scope, op.0, &fixed);
        Ok(())
    }

    /// Finds the places in which a loop updates those of its initial values that stay in one.
    fn fix(&mut self, b: &mut Builder, scope: &Scope, op: Op, inits: &[Value], stays: &[bool]) -> Fixed {
        let mut fixed = Fixed::new();
        for (&init, &stays) in inits.iter().zip(stays) {
            let place = stays.then(|| {
                let is_taken = fixed.iter().flatten().any(|place| place.storage == self.place(init).storage);
                match !is_taken && self.can_overwrite(b, scope, init, |_, at| at.user == op) {
                    true => self.place(init).clone(),
                    false => self.fresh_place(b, scope, init, true),
                }
            });
            fixed.push(place);
        }
        fixed
    }

    /// Lets a block write the fixed places, in which it finds `tensors`. Gives them as it sees them.
    fn lend(&mut self, block: Block, fixed: &Fixed, tensors: impl IntoIterator<Item = Value>) -> Fixed {
        let lend = |place: &Option<Residence>| Some(self.new_place(place.as_ref()?.buffer, Some(block), false));
        let lent: Fixed = fixed.iter().map(lend).collect();
        tensors.into_iter().zip(lent.iter().flatten()).for_each(|(tensor, place)| self.bind(tensor, place.clone()));
        lent
    }

    /// Rewrites a block whose last arguments are `carried`, and whose terminator hands values on.
    fn carrying_block(
        &mut self,
        b: &mut Builder,
        block: Block,
        carried: &[Value],
        taken: &Fixed,
        sent: &Fixed,
    ) -> Result<()> {
        let count = b.arguments(block).len();
        for (&argument, _) in carried.iter().zip(taken).filter(|(_, fixed)| fixed.is_none()) {
            let (ty, loc) = (b.ty(argument), b.value_loc(argument));
            let converted = buffer_type(b, ty);
            let new = b.add_argument(block, converted, loc);
            if b.is_tensor(ty) { self.bind_owned(argument, new, block) } else { b.replace_all_uses(argument, new) }
        }
        self.block(b, block, carried, |this, b, scope, end| this.send(b, scope, end, sent))?;
        b.retain_arguments(block, |position| !(count - carried.len()..count).contains(&position));
        Ok(())
    }

    fn send_inits(&mut self, b: &mut Builder, scope: &Scope, op: Op, fixed: &Fixed) {
        let inits = Values::from(&b.operands(op)[b.operands(op).len() - fixed.len()..]);
        // The loop goes on writing a fixed place, so no other value can take its buffer along.
        let is_fixed = |value: &Value| {
            self.places.get(value).is_some_and(|it| fixed.iter().flatten().any(|place| place.storage == it.storage))
        };
        let in_fixed_place: Vec<bool> = b.operands(op).iter().map(is_fixed).collect();
        let carried = self.carried(b, scope, &inits, fixed, |at| at.user == op && !in_fixed_place[at.position]);
        set_sent(b, op, &carried);
    }

    /// Rewrites a terminator. A value that has left its fixed place is copied back.
    pub(super) fn send(&mut self, b: &mut Builder, scope: &Scope, end: Op, fixed: &Fixed) -> Result<()> {
        let sent = Values::from(&b.operands(end)[b.operands(end).len() - fixed.len()..]);
        let carried = self.carried(b, scope, &sent, fixed, |_| true);
        for (&value, place) in sent.iter().zip(fixed) {
            if let Some(place) = place.as_ref().filter(|place| place.storage != self.place(value).storage) {
                memref::Copy::build(b, self.buffer(value), place.buffer);
            }
        }
        if !fixed.is_empty() {
            set_sent(b, end, &carried);
        }
        Ok(())
    }

    /// What an op hands on for those of `values` that have no fixed place.
    fn carried(
        &mut self,
        b: &mut Builder,
        scope: &Scope,
        values: &[Value],
        fixed: &Fixed,
        harmless: impl Fn(Mention) -> bool,
    ) -> Values {
        let moving = values.iter().zip(fixed).filter(|(_, fixed)| fixed.is_none());
        moving
            .map(|(&it, _)| if b.is_tensor(b.ty(it)) { self.hand_over(b, scope, it, &harmless) } else { it })
            .collect()
    }

    /// Gives an op results for the values that have no fixed place.
    pub(super) fn receive_results(&mut self, b: &mut Builder, scope: &Scope, op: Op, fixed: &Fixed) {
        let old = b.results(op).to_values();
        if !old.iter().any(|&result| b.is_tensor(b.ty(result))) {
            return;
        }
        let moving = old.iter().zip(fixed).filter(|(_, fixed)| fixed.is_none());
        let types = b.types_of(moving.map(|(result, _)| result));
        let types = buffer_types(b, &types);
        b.reset_results(op, &types);
        let mut new = b.results(op);
        for (result, fixed) in old.into_iter().zip(fixed) {
            match fixed {
                Some(place) => self.bind(result, place.clone()),
                None if b.is_tensor(b.ty(result)) => {
                    self.bind_owned(result, new.next().expect("just made"), scope.block)
                }
                None => b.replace_all_uses(result, new.next().expect("just made")),
            }
        }
    }
}

/// Replaces the values that an op hands on, which are its last declared operand.
fn set_sent(b: &mut Builder, sender: Op, values: &[Value]) {
    let name = b.def(sender).operands.last().expect("a sender declares what it hands on").name;
    b.set_operand_group(sender, name, values);
}
