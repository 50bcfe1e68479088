//! Launches and copies in order, submitted together when something waits for them.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use spirula_backend::report::Report;
use spirula_dialects::abi::{Place, Status};
use spirula_ir::Error;

use super::batch::{Batch, Batches, Range};
use super::buffer::{Buffer, DeviceMemory, MIN_BINDING_BYTES};
use super::limits;
use super::pipeline::Pipeline;
use super::program::Kernels;
use super::timing::{Pacer, Timestamps};
use crate::Result;
use crate::devices::binaries::shaders::Variant;
use crate::runtime::{Binding, CancelToken, KernelInfo, Launch, Program, Queue};

/// A batch is run once it is expected to take long enough. A kernel's time may change with its data, so the number
/// of commands is bounded too.
const MAX_COMMANDS: usize = 256;
/// It is also run once it keeps this much more memory alive than its first command did, so that a long loop of
/// launches needs no more memory than a short one.
const MAX_KEPT_BYTES: usize = 256 << 20;

/// The status buffer of a pipeline that the current batch launches.
struct Watched {
    program: Arc<Kernels>,
    pipeline: Arc<Pipeline>,
    buffer: Arc<Buffer>,
}

/// A buffer argument of a launch.
struct Argument {
    parameter: usize,
    range: Range,
    is_written: bool,
}

impl Argument {
    /// Whether it overlaps another argument, and one of the two is written.
    fn clashes_with(&self, all: &[Argument]) -> bool {
        let mut others = all.iter().filter(|other| other.parameter != self.parameter);
        others.any(|other| (self.is_written || other.is_written) && self.range.overlaps(&other.range))
    }
}

pub(super) struct Commands {
    batches: Arc<Batches>,
    batch: Batch,
    /// What the batch's first command keeps alive.
    first_bytes: usize,
    /// In order of first launch, so that the earliest fault is reported.
    watched: Vec<Watched>,
    pacer: Pacer,
    /// `None` unless launches are timed.
    timestamps: Option<Arc<Timestamps>>,
    times: Vec<Duration>,
}

impl Commands {
    pub fn new(batches: Arc<Batches>) -> Commands {
        let (batch, first_bytes, watched, pacer, timestamps, times) = Default::default();
        Commands { batches, batch, first_bytes, watched, pacer, timestamps, times }
    }

    fn run_if_full(&mut self) -> Result<()> {
        let batch = &self.batch;
        if self.first_bytes == 0 {
            self.first_bytes = batch.kept_bytes;
        }
        if self.pacer.is_full()
            || batch.length() >= MAX_COMMANDS
            || batch.kept_bytes - self.first_bytes >= MAX_KEPT_BYTES
        {
            self.wait()
        } else {
            Ok(())
        }
    }

    fn range_of(&self, binding: &Binding) -> Result<Range> {
        let memory = (&*binding.memory as &dyn Any).downcast_ref::<DeviceMemory>();
        let ours = memory.filter(|memory| Arc::ptr_eq(&memory.batches, &self.batches));
        ours.ok_or_else(|| Error::new("this buffer belongs to another device"))?.range(binding.offset, binding.bytes)
    }

    /// Records a launch of one of `program`'s kernels.
    ///
    /// # Safety
    ///
    /// As for [`Program::run`].
    pub unsafe fn record(&mut self, program: &Arc<Kernels>, launch: &Launch) -> Result<()> {
        CancelToken::check(launch.cancel)?;
        let context = self.batches.context.clone();
        let arguments = self.arguments(&program.infos[launch.kernel], launch)?;
        let groups = limits::check_grid(&context, launch.grid)?;
        let variant = Variant {
            kernel: launch.kernel,
            block: limits::check_block(&context, launch.block)?,
            shared_bytes: limits::check_shared_memory(&context, launch.shared_bytes)?,
            aliased: arguments.iter().any(|argument| argument.clashes_with(&arguments)),
            wide_index: false,
        };
        let (pipeline, scalars) = program.fit(variant, launch)?;
        let entry = &pipeline.entry;

        let (mut ranges, mut write_backs) = (Vec::new(), Vec::new());
        for (descriptor, bound) in pipeline.descriptors.iter().zip(&entry.buffers) {
            let argument =
                arguments.iter().find(|it| it.parameter == bound.parameter).expect("a bound buffer is a parameter");
            let bytes =
                if argument.range.bytes == 0 { MIN_BINDING_BYTES } else { argument.range.bytes.next_multiple_of(4) };
            let alignment = limits::check_binding(&context, descriptor.kind, bytes)?.max(pipeline.alignment);
            let mut range = argument.range.clone();
            if !range.offset.is_multiple_of(alignment) {
                range = self.aligned_copy(argument, &arguments, alignment)?;
                write_backs.extend(argument.is_written.then(|| (&argument.range, range.clone())));
            }
            ranges.push(Range { bytes, ..range });
        }
        let mut constants = Vec::new();
        for (block, mut bytes) in entry.blocks.iter().zip(scalars) {
            bytes.resize(bytes.len().next_multiple_of(4), 0);
            if block.place == Place::PushConstants {
                constants = bytes;
            } else {
                let buffer = Arc::new(Buffer::on_host(&context, bytes.len())?);
                buffer.with_bytes(|mapped| mapped.copy_from_slice(&bytes));
                ranges.push(Range::start_of(&buffer, bytes.len()));
            }
        }
        if let Some(status) = &entry.status {
            ranges.push(Range::start_of(&self.status_buffer(program, &pipeline, status)?, status.bytes()));
        }

        self.pacer.add(&pipeline, groups);
        let (timestamps, batch) = (&self.timestamps, &mut self.batch);
        timestamps.iter().for_each(|pool| batch.stamp(pool));
        // SAFETY: every limit was checked above, and the caller promises that the buffers cover
        // what the kernel touches.
        unsafe { batch.dispatch(&pipeline, &ranges, constants, groups) };
        timestamps.iter().for_each(|pool| batch.stamp(pool));
        write_backs.iter().for_each(|(argument, aligned)| batch.copy(argument, aligned));
        // Text must come out before any that a later kernel prints, and the buffer holds only so much.
        if entry.status.as_ref().is_some_and(Status::prints) { self.wait() } else { self.run_if_full() }
    }

    fn arguments(&self, info: &KernelInfo, launch: &Launch) -> Result<Vec<Argument>> {
        let arguments = info.abi.buffers().zip(launch.bindings).map(|((parameter, buffer), binding)| {
            Ok(Argument { parameter, range: self.range_of(binding)?, is_written: buffer.access.write })
        });
        arguments.collect()
    }

    /// Copies a view that starts where no binding may into a buffer of its own.
    fn aligned_copy(&mut self, argument: &Argument, all: &[Argument], alignment: usize) -> Result<Range> {
        let Range { offset, bytes, .. } = argument.range;
        if argument.clashes_with(all) {
            return Err(Error::new(format!(
                "a view at byte {offset} overlaps another argument, and is not aligned to the Vulkan device's limit \
                 minStorageBufferOffsetAlignment, which is {alignment}"
            )));
        }
        let copy = Range::start_of(&Arc::new(Buffer::on_device(&self.batches.context, bytes)?), bytes);
        self.batch.copy(&copy, &argument.range);
        Ok(copy)
    }

    fn status_buffer(
        &mut self,
        program: &Arc<Kernels>,
        pipeline: &Arc<Pipeline>,
        status: &Status,
    ) -> Result<Arc<Buffer>> {
        if let Some(watched) = self.watched.iter().find(|it| Arc::ptr_eq(&it.pipeline, pipeline)) {
            return Ok(watched.buffer.clone());
        }
        let buffer = pipeline
            .take_status_buffer()
            .map_or_else(|| Buffer::on_host(&self.batches.context, status.bytes()).map(Arc::new), Ok)?;
        buffer.with_bytes(|bytes| bytes[..Status::HEADER_BYTES].fill(0));
        self.watched.push(Watched { program: program.clone(), pipeline: pipeline.clone(), buffer: buffer.clone() });
        Ok(buffer)
    }
}

impl Queue for Commands {
    unsafe fn launch(&mut self, program: &Arc<dyn Program>, launch: &Launch) -> Result<()> {
        let kernels = (&**program as &dyn Any).downcast_ref::<super::program::Loaded>().map(|loaded| &loaded.0);
        let ours = kernels.filter(|kernels| Arc::ptr_eq(&kernels.loader, &self.batches));
        // SAFETY: the caller's promise.
        unsafe { self.record(ours.ok_or_else(|| Error::new("this kernel belongs to another device"))?, launch) }
    }

    fn copy(&mut self, to: &Binding, from: &Binding) -> Result<()> {
        let (to, from) = (self.range_of(&Binding { bytes: from.bytes, ..to.clone() })?, self.range_of(from)?);
        if to.overlaps(&from) {
            return Err(Error::new("the source and the target of this copy overlap"));
        }
        self.batch.copy(&to, &from);
        self.run_if_full()
    }

    fn wait(&mut self) -> Result<()> {
        let watched = std::mem::take(&mut self.watched);
        self.first_bytes = 0;
        let batch = std::mem::take(&mut self.batch);
        if batch.length() > 0 {
            let (start, timestamps) = (Instant::now(), batch.timestamps.clone());
            self.batches.finish(batch)?;
            self.pacer.finish(start.elapsed());
            self.times.extend(timestamps.map_or(Ok(Vec::new()), |(pool, count)| pool.read(count))?);
        }
        watched.into_iter().try_for_each(|Watched { program, pipeline, buffer }| {
            let decode = |status: &Status| buffer.with_bytes(|bytes| Report::read(status, bytemuck::cast_slice(bytes)));
            let report = pipeline.entry.status.as_ref().and_then(decode).unwrap_or_default();
            pipeline.keep_status_buffer(buffer);
            program.deliver(report)
        })
    }

    fn time_launches(&mut self) -> Result<()> {
        self.timestamps = Some(Arc::new(Timestamps::new(&self.batches.context, MAX_COMMANDS as u32)?));
        Ok(())
    }

    fn take_times(&mut self) -> Vec<Duration> {
        std::mem::take(&mut self.times)
    }
}
