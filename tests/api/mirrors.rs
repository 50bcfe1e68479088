//! What is copied to and from a device that has its own memory.

#![allow(unsafe_code, reason = "a device of one's own is an unsafe trait")]

use std::sync::{Arc, Mutex};

use spirula::device::{self, Device, Memory, Program, Queue};
use spirula::{Engine, Error, Kernels, Module, Options};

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
