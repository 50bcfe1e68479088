//! What is copied to and from a device that has its own memory.

#![allow(unsafe_code, reason = "a device of one's own is an unsafe trait")]

use std::sync::{Arc, Mutex};

use spirula::device::{self, Device, Memory, Program, Queue};
use spirula::{Array, Engine, Error, ErrorKind, Kernels, Module, Options, Symbols};

use crate::support;

/// The `vulkan` device with room only for small buffers. It notes the size of each.
struct Small {
    vulkan: Arc<dyn Device>,
    sizes: Mutex<Vec<usize>>,
}

impl Small {
    fn open() -> Option<Arc<Small>> {
        support::has("vulkan")
            .then(|| Arc::new(Small { vulkan: device::open("vulkan").unwrap(), sizes: Mutex::default() }))
    }
}

// SAFETY: all that it gives comes from the `vulkan` device.
unsafe impl Device for Small {
    fn description(&self) -> String {
        self.vulkan.description()
    }

    fn load(&self, module: Module, options: &Options) -> Result<Box<dyn Program>, Error> {
        self.vulkan.load(module, options)
    }

    fn shares_host_memory(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: usize) -> Result<Arc<dyn Memory>, Error> {
        self.sizes.lock().unwrap().push(bytes);
        if bytes <= 4096 { self.vulkan.allocate(bytes) } else { Err(Error::new("no room")) }
    }

    fn queue(&self) -> Result<Box<dyn Queue>, Error> {
        self.vulkan.queue()
    }
}

const PROGRAM: &str = "
module attributes {gpu.container_module} {
  gpu.module @kernels {
    gpu.func @copy(%target: memref<?xi32>, %source: memref<?xi32>) kernel {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %length = memref.dim %target, %zero : memref<?xi32>
      scf.for %at = %zero to %length step %one {
        %value = memref.load %source[%at] : memref<?xi32>
        memref.store %value, %target[%at] : memref<?xi32>
      }
      gpu.return
    }
  }
  func.func @copy_to_stack(%source: memref<?xi32>) {
    %one = arith.constant 1 : index
    %local = memref.alloca() : memref<1024xi32>
    %target = memref.cast %local : memref<1024xi32> to memref<?xi32>
    gpu.launch_func @kernels::@copy blocks in (%one, %one, %one) threads in (%one, %one, %one)
        args(%target : memref<?xi32>, %source : memref<?xi32>)
    return
  }
}";

#[test]
fn a_failed_launch_copies_nothing_back_to_a_stack_that_is_gone() {
    let Some(device) = Small::open() else { return };
    let engine = Engine::new(spirula::parse(PROGRAM).unwrap(), &Options::new().device(device)).unwrap();
    let copy_to_stack = engine.function::<&[i32], ()>("copy_to_stack").unwrap();
    assert_eq!(copy_to_stack.call(&[0; 2000]).unwrap_err().message(), "no room");
    copy_to_stack.call(&[0; 1024]).unwrap();
}

#[test]
fn a_shared_slice_is_not_written_back_with_its_neighbour() {
    let Some(device) = Small::open() else { return };
    let kernels = Kernels::new(spirula::parse(PROGRAM).unwrap(), &Options::new().device(device.clone())).unwrap();
    for (split, sizes) in [(3, [8, 12]), (5, [0, 20])] {
        let mut numbers = [1, 2, 3, 4, 5];
        let (source, target) = numbers.split_at_mut(split);
        kernels.get("copy").unwrap().block(1).launch(1, (&mut *target, &*source)).unwrap();
        assert_eq!(target, &source[..target.len()]);
        assert_eq!(std::mem::take(&mut *device.sizes.lock().unwrap()), sizes);
    }
}

const COUNTERS: &str = "
module attributes {gpu.container_module} {
  memref.global @counts : memref<8xi32> = dense<0>
  memref.global constant @steps : memref<1000xi32> = dense<1>
  func.func private @meanwhile()
  func.func @on_device(%slot: index) {
    %one = arith.constant 1 : index
    %counts = memref.get_global @counts : memref<8xi32>
    %steps = memref.get_global @steps : memref<1000xi32>
    gpu.launch blocks(%x, %y, %z) in (%gx = %one, %gy = %one, %gz = %one)
               threads(%i, %j, %k) in (%bx = %one, %by = %one, %bz = %one) {
      %step = memref.load %steps[%slot] : memref<1000xi32>
      %old = memref.atomic_rmw addi %step, %counts[%slot] : (i32, memref<8xi32>) -> i32
      gpu.terminator
    }
    return
  }
  func.func @on_host(%slot: index) {
    %one = arith.constant 1 : i32
    %counts = memref.get_global @counts : memref<8xi32>
    %old = memref.atomic_rmw addi %one, %counts[%slot] : (i32, memref<8xi32>) -> i32
    return
  }
  func.func @around_a_closure(%slot: index) {
    call @on_host(%slot) : (index) -> ()
    call @meanwhile() : () -> ()
    call @on_host(%slot) : (index) -> ()
    return
  }
  func.func @all() -> memref<8xi32> {
    %counts = memref.get_global @counts : memref<8xi32>
    return %counts : memref<8xi32>
  }
}";

fn counters(device: Arc<Small>, meanwhile: impl Fn() + Send + Sync + 'static) -> Engine {
    let symbols = Symbols::new().define("meanwhile", meanwhile).clone();
    Engine::new(spirula::parse(COUNTERS).unwrap(), &Options::new().device(device).symbols(symbols)).unwrap()
}

fn counts(engine: &Engine) -> Vec<i32> {
    engine.function::<(), Array<i32>>("all").unwrap().call(()).unwrap().data
}

#[test]
fn overlapping_calls_lose_no_write_to_a_global() {
    let Some(device) = Small::open() else { return };
    let engine = counters(device.clone(), || ());
    std::thread::scope(|scope| {
        for slot in 0..8 {
            let sides = ["on_device", "on_host"].map(|name| engine.function::<usize, ()>(name).unwrap());
            // Some threads keep to the device, some to the host, and the others take turns.
            scope.spawn(move || (0..60).for_each(|round| sides[(slot + slot / 4 * round) % 2].call(slot).unwrap()));
        }
    });
    assert_eq!(counts(&engine), [60; 8]);
    let mut sizes = device.sizes.lock().unwrap().clone();
    sizes.sort_unstable();
    assert_eq!(sizes, [32, 4000], "each global is placed once");
}

#[test]
fn a_closure_may_launch_on_a_global_that_its_caller_uses() {
    let Some(device) = Small::open() else { return };
    let inner = Arc::new(Mutex::new(None::<spirula::Function<usize, ()>>));
    let held = inner.clone();
    let engine = counters(device, move || held.lock().unwrap().take().unwrap().call(3).unwrap());
    *inner.lock().unwrap() = engine.function("on_device").ok();
    engine.function::<usize, ()>("around_a_closure").unwrap().call(3).unwrap();
    assert_eq!(counts(&engine)[3], 3);
}

#[test]
fn the_memory_limit_counts_copies_on_the_device() {
    let Some(device) = Small::open() else { return };
    let options = Options::new().device(device).memory_limit(6000);
    let engine = Engine::new(spirula::parse(PROGRAM).unwrap(), &options).unwrap();
    let error = engine.function::<&[i32], ()>("copy_to_stack").unwrap().call(&[0; 1024]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
}
