//! Data that stays on a device, through functions and batches of launches.

use std::sync::Arc;

use spirula::device::{self, Device};
use spirula::jit::{BufferView, BufferViewMut};
use spirula::{Batch, Buffer, Engine, ErrorKind, Kernels, Options};

use crate::support;

const PROGRAM: &str = "
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @add(%source: memref<?xi32>, %target: memref<?xi32>) kernel
        attributes {known_block_size = array<i32: 1, 1, 1>} {
      %i = gpu.global_id x
      %step = memref.load %source[%i] : memref<?xi32>
      %old = memref.load %target[%i] : memref<?xi32>
      %new = arith.addi %old, %step : i32
      memref.store %new, %target[%i] : memref<?xi32>
      gpu.return
    }
  }
  // Adds on the device, and then swaps the target's first element for the source's on the host.
  func.func @add_and_swap(%source: memref<?xi32>, %target: memref<?xi32>) -> i32 {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %count = memref.dim %target, %zero : memref<?xi32>
    gpu.launch_func @kernels::@add blocks in (%count, %one, %one) threads in (%one, %one, %one)
        args(%source : memref<?xi32>, %target : memref<?xi32>)
    %old = memref.load %target[%zero] : memref<?xi32>
    %new = memref.load %source[%zero] : memref<?xi32>
    memref.store %new, %target[%zero] : memref<?xi32>
    return %old : i32
  }
  func.func @doubled(%source: memref<?xi32>) -> (memref<?xi32>, memref<?xi32>) {
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %count = memref.dim %source, %zero : memref<?xi32>
    %result = memref.alloc(%count) : memref<?xi32>
    memref.copy %source, %result : memref<?xi32> to memref<?xi32>
    gpu.launch_func @kernels::@add blocks in (%count, %one, %one) threads in (%one, %one, %one)
        args(%source : memref<?xi32>, %result : memref<?xi32>)
    return %result, %result : memref<?xi32>, memref<?xi32>
  }
}";

fn on_each_device(test: impl Fn(&Arc<dyn Device>, &Options)) {
    for name in ["cpu", "vulkan"].into_iter().filter(|&name| name == "cpu" || support::has("vulkan")) {
        let device = device::open(name).unwrap();
        test(&device, &Options::new().device(device.clone()));
    }
}

#[test]
fn a_function_takes_buffers_and_views_of_them() {
    on_each_device(|device, options| {
        let engine = Engine::new(spirula::parse(PROGRAM).unwrap(), options).unwrap();
        let (source, mut target) =
            (Buffer::new(device, &[1, 2, 3]).unwrap(), Buffer::new(device, &[10, 20, 30]).unwrap());
        let whole = engine.function::<(&Buffer<i32>, &mut Buffer<i32>), i32>("add_and_swap").unwrap();
        assert_eq!(whole.call((&source, &mut target)).unwrap(), 11);
        assert_eq!(target.read().unwrap(), [1, 22, 33]);

        let part = engine.function::<(BufferView<i32>, BufferViewMut<i32>), i32>("add_and_swap").unwrap();
        assert_eq!(part.call((source.view(1..).unwrap(), target.view_mut(1..=2).unwrap())).unwrap(), 24);
        assert_eq!(target.read().unwrap(), [1, 2, 36]);
        assert_eq!(source.view(2..4).unwrap_err().kind(), ErrorKind::InvalidArgument);
    });
}

#[test]
fn a_function_returns_buffers_that_share_nothing() {
    on_each_device(|device, options| {
        let engine = Engine::new(spirula::parse(PROGRAM).unwrap(), options).unwrap();
        let doubled = engine.function::<&Buffer<i32>, (Buffer<i32>, Buffer<i32>)>("doubled").unwrap();
        let (mut first, second) = doubled.call(&Buffer::new(device, &[1, 2, 3]).unwrap()).unwrap();
        first.write_at(1, &[7]).unwrap();
        let mut last = [0; 2];
        second.read_at(1, &mut last).unwrap();
        assert_eq!((doubled.call(&first).unwrap().0.read().unwrap(), last), (vec![4, 14, 12], [4, 6]));
    });
}

#[test]
fn a_function_with_no_kernels_takes_buffers_too() {
    let text = "func.func @set(%cell: memref<i32>, %new: i32) { memref.store %new, %cell[] : memref<i32>  return }";
    on_each_device(|device, options| {
        let mut cell = Buffer::new(device, &[1]).unwrap();
        Engine::new(spirula::parse(text).unwrap(), options).unwrap().get("set").unwrap().call((&mut cell, 2)).unwrap();
        assert_eq!(cell.read().unwrap(), [2]);
    });
}

#[test]
fn each_use_of_a_buffer_sees_the_launches_before_it() {
    on_each_device(|device, options| {
        let kernels = Kernels::new(spirula::parse(PROGRAM).unwrap(), options).unwrap();
        let add = kernels.get("add").unwrap();
        let (mut steps, mut totals) = (Buffer::new(device, &[1, 2]).unwrap(), Buffer::new(device, &[0, 0]).unwrap());
        let mut batches = [Batch::new(device).unwrap(), Batch::new(device).unwrap()];
        for launch in 0..600 {
            batches[launch / 280 % 2].launch(add, 2, (&steps, &mut totals)).unwrap();
        }
        steps.write(&[1000, 1000]).unwrap();
        batches[1].launch(add, 2, (&steps, &mut totals)).unwrap();
        assert_eq!(totals.read().unwrap(), [1600, 2200]);
    });
}

#[test]
fn a_batch_times_each_launch_and_reports_a_fault_once() {
    on_each_device(|device, options| {
        let kernels = Kernels::new(spirula::parse(PROGRAM).unwrap(), options).unwrap();
        let add = kernels.get("add").unwrap();
        let (steps, mut totals) = (Buffer::new(device, &[1; 64]).unwrap(), Buffer::new(device, &[0; 64]).unwrap());
        let mut batch = Batch::timed(device).unwrap();
        (0..300).for_each(|launch| batch.launch(add, if launch == 1 { 0 } else { 64 }, (&steps, &mut totals)).unwrap());
        let times = batch.wait().unwrap();
        assert_eq!(times.len(), 300);
        assert_eq!(times.iter().map(|time| time.is_zero()).take(3).collect::<Vec<_>>(), [false, true, false]);

        _ = batch.launch(add, 65, (&steps, &mut totals));
        assert_eq!(batch.wait().unwrap_err().kind(), ErrorKind::OutOfBounds);
        assert_eq!(batch.wait().unwrap(), []);
    });
}
