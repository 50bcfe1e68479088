//! A small array library. Arrays live on a device, and operations on them only build a graph. Asking for a result
//! compiles the whole graph to one function on tensors, so that its operations fuse. A cache keeps that function for
//! the next graph of the same form.
//!
//! ```sh
//! cargo run --release --example array_library            # on the CPU
//! cargo run --release --example array_library -- vulkan
//! ```

use std::collections::HashMap;
use std::ops;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use spirula::builder::{Host, ModuleBuilder, Tensor};
use spirula::device::{self, Device};
use spirula::{Argument, Buffer, Callable, Engine, Options, Result};

/// Numbers on a device, or a way to compute them.
#[derive(Clone)]
struct Array(Rc<Node>);

enum Node {
    Stored(Buffer<f32>),
    Computed(Operation, Vec<Array>),
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Operation {
    /// The next argument, which has this shape.
    Argument(Vec<usize>),
    Add,
    Sub,
    Div,
    Exp,
    Relu,
    Matmul,
    Transpose,
    /// Along the last dimension, which keeps a size of 1.
    RowSum,
    RowMax,
}

/// A graph in an order in which it can be computed: each operation, with the positions of its operands.
type Steps = Vec<(Operation, Vec<usize>)>;

impl Array {
    fn computed(operation: Operation, operands: &[&Array]) -> Array {
        Array(Rc::new(Node::Computed(operation, operands.iter().copied().cloned().collect())))
    }

    fn apply(&self, operation: Operation) -> Array {
        Array::computed(operation, &[self])
    }

    fn matmul(&self, other: &Array) -> Array {
        Array::computed(Operation::Matmul, &[self, other])
    }

    fn softmax(&self) -> Array {
        let exponentials = (self - &self.apply(Operation::RowMax)).apply(Operation::Exp);
        &exponentials / &exponentials.apply(Operation::RowSum)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl ops::$operator for &Array {
            type Output = Array;
            fn $method(self, rhs: Self) -> Array {
                Array::computed(Operation::$operator, &[self, rhs])
            }
        }
    )*};
}

operators!(Add add, Sub sub, Div div);

/// Flattens a graph, in which an array may be used many times.
#[derive(Default)]
struct Trace<'a> {
    steps: Steps,
    arguments: Vec<Argument<'a>>,
    positions: HashMap<*const Node, usize>,
}

impl<'a> Trace<'a> {
    fn visit(&mut self, array: &'a Array) -> usize {
        if let Some(&position) = self.positions.get(&Rc::as_ptr(&array.0)) {
            return position;
        }
        let step = match &*array.0 {
            Node::Stored(buffer) => {
                self.arguments.push(buffer.into());
                (Operation::Argument(buffer.shape()), Vec::new())
            }
            Node::Computed(operation, operands) => {
                (operation.clone(), operands.iter().map(|it| self.visit(it)).collect())
            }
        };
        self.steps.push(step);
        *self.positions.entry(Rc::as_ptr(&array.0)).or_insert(self.steps.len() - 1)
    }
}

fn build(f: &Host, steps: &Steps) {
    let mut tensors: Vec<Tensor<f32>> = Vec::new();
    for (operation, operands) in steps {
        let operand = |position: usize| tensors[operands[position]];
        let rows = || [operand(0).shape()[0].expect("all shapes are known"), 1];
        tensors.push(match operation {
            Operation::Argument(shape) => f.tensor(shape.iter().copied()),
            Operation::Add => operand(0) + operand(1),
            Operation::Sub => operand(0) - operand(1),
            Operation::Div => operand(0) / operand(1),
            Operation::Exp => operand(0).map(|x| x.exp()),
            Operation::Relu => operand(0).map(|x| x.max(0.0)),
            Operation::Matmul => operand(0).matmul(operand(1)),
            Operation::Transpose => operand(0).transpose(&[1, 0]),
            Operation::RowSum => operand(0).sum(1).reshape(rows()),
            Operation::RowMax => operand(0).reduce(1, f32::MIN, |greatest, x| greatest.max(x)).reshape(rows()),
        });
    }
    f.result(tensors[tensors.len() - 1]);
}

struct Library {
    device: Arc<dyn Device>,
    compiled: HashMap<Steps, Callable>,
}

impl Library {
    fn array(&self, shape: &[usize], data: &[f32]) -> Result<Array> {
        Ok(Array(Rc::new(Node::Stored(Buffer::new(&self.device, data)?.with_shape(shape)?))))
    }

    /// Computes an array, and leaves it on the device.
    fn evaluate(&mut self, array: &Array) -> Result<Buffer<f32>> {
        let mut trace = Trace::default();
        trace.visit(array);
        if !self.compiled.contains_key(&trace.steps) {
            let module = ModuleBuilder::new().function("graph", |f| build(f, &trace.steps));
            let engine = Engine::new(module.finish(), &Options::new().device(self.device.clone()))?;
            self.compiled.insert(trace.steps.clone(), engine.get("graph")?);
        }
        self.compiled[&trace.steps].call_returning(trace.arguments)
    }
}

fn main() -> Result<()> {
    const SAMPLES: usize = 64;
    const FEATURES: usize = 256;
    const CLASSES: usize = 10;
    let device = device::open(&std::env::args().nth(1).unwrap_or("cpu".into()))?;
    let mut library = Library { device, compiled: HashMap::new() };
    let wave = |count: usize, step: f32| (0..count).map(|index| (index as f32 * step).sin() / 4.0).collect::<Vec<_>>();
    let (weights, biases) = (wave(CLASSES * FEATURES, 0.37), wave(CLASSES, 1.1));
    let layer = (library.array(&[CLASSES, FEATURES], &weights)?, library.array(&[CLASSES], &biases)?);

    for batch in 1..=3 {
        let inputs = wave(SAMPLES * FEATURES, batch as f32 * 0.11);
        let hidden = library.array(&[SAMPLES, FEATURES], &inputs)?.apply(Operation::Relu);
        let scores = &hidden.matmul(&layer.0.apply(Operation::Transpose)) + &layer.1;
        let start = Instant::now();
        let odds = library.evaluate(&scores.softmax())?.read()?;
        let time = start.elapsed();

        let mut worst = 0f32;
        for (sample, odds) in inputs.chunks(FEATURES).zip(odds.chunks(CLASSES)) {
            let score =
                |(row, bias): (&[f32], &f32)| row.iter().zip(sample).map(|(w, x)| w * x.max(0.0)).sum::<f32>() + bias;
            let expected: Vec<f32> = weights.chunks(FEATURES).zip(&biases).map(|it| score(it).exp()).collect();
            let total: f32 = expected.iter().sum();
            worst = expected.iter().zip(odds).map(|(it, odds)| (it / total - odds).abs()).fold(worst, f32::max);
        }
        println!("batch {batch} took {time:.2?}, and differs from plain Rust by at most {worst:.1e}");
        assert!(worst < 1e-4);
    }
    assert_eq!(library.compiled.len(), 1);
    Ok(())
}
