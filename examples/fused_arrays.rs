//! A small array language. Each expression becomes one kernel at run time, however many operations
//! it has, so no array of partial results is ever stored.
//!
//! ```sh
//! cargo run --release --example fused_arrays            # on the CPU
//! cargo run --release --example fused_arrays -- vulkan
//! ```

use std::ops;
use std::sync::Arc;
use std::time::Instant;

use spirula::builder::{Kernel, ModuleBuilder, Val, X};
use spirula::jit::Argument;
use spirula::{Kernels, Options, Result, device};

const BLOCK: usize = 256;

/// An array that has not been computed yet.
#[derive(Clone)]
enum Lazy {
    Data(Arc<[f32]>),
    Constant(f32),
    Unary(fn(Val<f32>) -> Val<f32>, Box<Lazy>),
    Binary(for<'k> fn(Val<'k, f32>, Val<'k, f32>) -> Val<'k, f32>, Box<[Lazy; 2]>),
}

impl Lazy {
    fn tanh(self) -> Lazy {
        Lazy::Unary(|x| x.tanh(), Box::new(self))
    }

    /// Builds the element at `index`. Each array that it reads becomes one more argument.
    fn element<'k>(
        &self,
        k: &'k Kernel,
        index: Val<'k, usize>,
        inputs: &mut Vec<(Arc<[f32]>, Val<'k, f32>)>,
    ) -> Val<'k, f32> {
        match self {
            Lazy::Constant(value) => k.constant(*value),
            Lazy::Unary(apply, operand) => apply(operand.element(k, index, inputs)),
            Lazy::Binary(apply, operands) => {
                apply(operands[0].element(k, index, inputs), operands[1].element(k, index, inputs))
            }
            Lazy::Data(data) => {
                inputs.iter().find(|input| Arc::ptr_eq(&input.0, data)).map(|input| input.1).unwrap_or_else(|| {
                    let element = k.buffer().get(index);
                    inputs.push((data.clone(), element));
                    element
                })
            }
        }
    }

    fn evaluate(&self, length: usize, options: &Options) -> Result<Vec<f32>> {
        let (start, mut arrays) = (Instant::now(), Vec::new());
        let module = ModuleBuilder::new().kernel("fused", [BLOCK as u32, 1, 1], |k| {
            let (result, index, mut inputs) = (k.buffer(), k.global_id(X), Vec::new());
            k.when(index.lt(result.len()), || result.set(index, self.element(k, index, &mut inputs)));
            arrays.extend(inputs.into_iter().map(|input| input.0));
        });
        let kernels = Kernels::new(module.finish(), options)?;
        println!("built and compiled in {:.2?}", start.elapsed());

        let (start, mut result) = (Instant::now(), vec![0.0; length]);
        let mut arguments = vec![Argument::from(&mut result)];
        arguments.extend(arrays.iter().map(|array| Argument::from(&array[..])));
        kernels.get("fused")?.launch(length.div_ceil(BLOCK), arguments)?;
        println!("ran on {length} elements in {:.2?}", start.elapsed());
        Ok(result)
    }
}

impl From<f32> for Lazy {
    fn from(value: f32) -> Lazy {
        Lazy::Constant(value)
    }
}

impl From<&Lazy> for Lazy {
    fn from(array: &Lazy) -> Lazy {
        array.clone()
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl<Rhs: Into<Lazy>> ops::$operator<Rhs> for Lazy {
            type Output = Lazy;
            fn $method(self, rhs: Rhs) -> Lazy {
                Lazy::Binary(|x, y| ops::$operator::$method(x, y), Box::new([self, rhs.into()]))
            }
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

fn main() -> Result<()> {
    let options = Options::new().device(device::open(&std::env::args().nth(1).unwrap_or("cpu".into()))?);
    let length = 1_000_003;
    let inputs: Arc<[f32]> = (0..length).map(|index| index as f32 / 125_000.0 - 4.0).collect();
    let biases: Arc<[f32]> = (0..length).map(|index| (index % 7) as f32 / 8.0).collect();

    // A bias, then the GELU activation: nine operations.
    let x = Lazy::Data(inputs.clone()) + Lazy::Data(biases.clone());
    let gelu = (((x.clone() * &x * &x * 0.044715 + &x) * 0.797_884_6).tanh() + 1.0) * &x * 0.5;
    let result = gelu.evaluate(length, &options)?;

    let in_rust = |x: f32| (((x * x * x * 0.044715 + x) * 0.797_884_6).tanh() + 1.0) * x * 0.5;
    let errors = (0..length).map(|index| (result[index] - in_rust(inputs[index] + biases[index])).abs());
    let worst = errors.fold(0.0, f32::max);
    println!("largest difference from plain Rust: {worst:.1e}");
    assert!(worst < 1e-4);
    Ok(())
}
