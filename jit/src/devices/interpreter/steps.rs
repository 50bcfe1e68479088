//! Decodes ops into steps when they are first reached, and runs those.
//!
//! A step is a closure. For the ops that loops spend their time in, a [`Decoder`] looks up slots, types and attributes
//! once, and the closure holds them. All other ops have a [`Handler`], which reads the op each time.

use std::rc::Rc;

use spirula_dialects::emitc::Do;
use spirula_dialects::func;
use spirula_ir::prelude::*;

use super::machine::Machine;
use super::thread::State;
use super::{
    accesses, affine, collectives, control, elementwise, emitc, host, kernels, loops, memrefs, parallel, spirv,
    tensors, vector_accesses, vectors, views,
};

/// The most lanes that a vector may have.
const MAX_LANES: i64 = 1 << 20;

/// Runs one op. The thread goes on with the op that follows, unless the step sends it elsewhere.
pub(super) type Step = Box<dyn Fn(&mut Machine) -> Result<()>>;

/// Makes the step of an op.
pub(super) type Decoder = fn(&mut Machine, Op) -> Result<Step>;

/// Runs an op, as its step would.
pub(super) type Handler = fn(&mut Machine, Op) -> Result<()>;

/// Boxes a closure, and lets its argument's type be inferred.
pub(super) fn step(run: impl Fn(&mut Machine) -> Result<()> + 'static) -> Step {
    Box::new(run)
}

/// The steps of consecutive ops, of which only the last may send the thread elsewhere.
pub(super) struct BasicBlock {
    steps: Box<[Step]>,
    /// The op that is [`following`] the last.
    next: Op,
}

/// Where a thread goes on after `op`. A terminator sends it elsewhere, unless the thread ends there.
pub(super) fn following(m: &Module, op: Op) -> Op {
    let looping = || m.cast::<Do>(m.parent_op(op)?).map(|owner| emitc::condition_of_do(m, owner));
    m.next_op(op).or_else(looping).unwrap_or(op)
}

fn may_leave_block(m: &Module, op: Op) -> bool {
    m.is::<func::CallIndirect>(op)
        || m.def(op).attrs.iter().any(|attr| attr.key == key!("callee"))
        || !m.regions(op).is_empty()
        || collectives::handler(m.kind(op)).is_some()
}

impl Machine<'_> {
    /// Runs the current thread until it waits or is done.
    pub(super) fn run(&mut self) -> Result<()> {
        while self.thread.state == State::Running {
            let first = self.thread.next;
            let block = self.basic_blocks[first].clone().unwrap_or_else(|| self.decode_basic_block(first));
            self.thread.next = block.next;
            for step in &block.steps {
                step(self)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn decode_basic_block(&mut self, first: Op) -> Rc<BasicBlock> {
        let (m, mut steps, mut op) = (self.m, Vec::new(), first);
        let next = loop {
            if m.has_used_results(op) || !m.has(op, Traits::CONSTANT) {
                // The ops before one that cannot be interpreted still run.
                steps.push(self.decode(op).unwrap_or_else(|error| step(move |_| Err(error.clone()))));
            }
            match m.next_op(op) {
                Some(next) if !may_leave_block(m, op) => op = next,
                _ => break following(m, op),
            }
        };
        self.basic_blocks[first].insert(Rc::new(BasicBlock { steps: steps.into(), next })).clone()
    }

    fn decode(&mut self, op: Op) -> Result<Step> {
        let (m, kind) = (self.m, self.m.kind(op));
        let is_countable = |ty: Type| m.as_vector(ty).is_none_or(|it| it.scalable == 0 && it.lanes() <= MAX_LANES);
        ensure!(
            m,
            op,
            m.results(op).all(|result| is_countable(m.ty(result))),
            "cannot be interpreted on scalable vectors or more than {MAX_LANES} lanes"
        );
        if let Some(step) = tensors::decode(self, op) {
            return step;
        }
        let decoders = [
            elementwise::decoder,
            accesses::decoder,
            control::decoder,
            loops::decoder,
            kernels::decoder,
            spirv::decoder,
            emitc::decoder,
        ];
        if let Some(decoder) = decoders.iter().find_map(|decoder| decoder(kind)) {
            return decoder(self, op);
        }
        let handlers = [
            elementwise::handler,
            control::handler,
            parallel::handler,
            affine::handler,
            memrefs::handler,
            views::handler,
            accesses::handler,
            vectors::handler,
            vector_accesses::handler,
            kernels::handler,
            collectives::handler,
            host::handler,
            spirv::handler,
            emitc::handler,
        ];
        let handler = handlers.iter().find_map(|handler| handler(kind));
        handler.map(|handler| handled(handler, op)).ok_or_else(|| m.op_error(op, "cannot be interpreted"))
    }
}

/// The step that leaves `op` to `handler`.
pub(super) fn handled(handler: Handler, op: Op) -> Step {
    step(move |machine| handler(machine, op))
}
