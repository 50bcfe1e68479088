//! How long launches take: an estimate that keeps each batch short, and timestamps for whoever asks.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::vk;
use rustc_hash::FxHashMap;
use spirula_ir::ErrorKind;

use super::Doing;
use super::batch::Id;
use super::context::Context;
use super::pipeline::Pipeline;
use crate::Result;
use crate::runtime::lock;

/// Drivers reset a device whose batch runs for about two seconds. This leaves room for a poor estimate.
const MAX_BATCH_SECONDS: f64 = 0.1;
/// What a kernel is taken to cost until it has run.
const UNKNOWN_SECONDS: f64 = MAX_BATCH_SECONDS / 4.0;

/// The most that a launch of a kernel took in a recent batch.
#[derive(Default)]
pub(super) struct Cost(Mutex<Option<Sample>>);

#[derive(Clone, Copy)]
struct Sample {
    seconds: f64,
    groups: f64,
}

/// The launches of the batch that is being recorded.
#[derive(Default)]
pub(super) struct Pacer {
    /// For each pipeline, the number of its launches and of their workgroups.
    launched: FxHashMap<vk::Pipeline, (Arc<Pipeline>, f64, f64)>,
    estimated_seconds: f64,
}

impl Sample {
    /// Fewer workgroups need not be quicker, as they may all have run at once.
    fn seconds_for(self, groups: f64) -> f64 {
        self.seconds * (groups / self.groups).max(1.0)
    }
}

impl Pacer {
    pub fn add(&mut self, pipeline: &Arc<Pipeline>, grid: [u32; 3]) {
        let groups: f64 = grid.into_iter().map(f64::from).product();
        self.estimated_seconds += lock(&pipeline.cost.0).map_or(UNKNOWN_SECONDS, |sample| sample.seconds_for(groups));
        let (_, launches, all_groups) =
            self.launched.entry(pipeline.handle).or_insert_with(|| (pipeline.clone(), 0.0, 0.0));
        (*launches, *all_groups) = (*launches + 1.0, *all_groups + groups);
    }

    pub fn is_full(&self) -> bool {
        self.estimated_seconds >= MAX_BATCH_SECONDS
    }

    /// Learns from the time that the batch took. Any one of its kernels may have taken all of that. So while
    /// batches take no longer than expected, a tighter bound from an earlier one stands, and equal calls get equal batches.
    pub fn finish(&mut self, time: Duration) {
        let was_expected = time.as_secs_f64() <= self.estimated_seconds;
        for (_, (pipeline, launches, groups)) in self.launched.drain() {
            let (mut cost, new) =
                (lock(&pipeline.cost.0), Sample { seconds: time.as_secs_f64() / launches, groups: groups / launches });
            *cost = Some(cost.filter(|old| was_expected && old.seconds_for(new.groups) < new.seconds).unwrap_or(new));
        }
        self.estimated_seconds = 0.0;
    }
}

/// Room for the timestamps of one batch: one before each launch, and one after it.
pub(super) struct Timestamps {
    context: Arc<Context>,
    pub id: Id,
    pub pool: vk::QueryPool,
    pub capacity: u32,
}

impl Timestamps {
    pub fn new(context: &Arc<Context>, launches: u32) -> Result<Timestamps> {
        if context.timestamp_bits == 0 {
            return Err(ErrorKind::Unsupported.error("the Vulkan device has no timestamps"));
        }
        let capacity = 2 * launches;
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP).query_count(capacity);
        // SAFETY: the count is positive.
        let pool = unsafe { context.device.create_query_pool(&info, None) }.doing("create a query pool")?;
        Ok(Timestamps { context: context.clone(), id: Id::unique(), pool, capacity })
    }

    /// The time between each two of the first `count` timestamps, which a batch that has ended wrote.
    pub fn read(&self, count: u32) -> Result<Vec<Duration>> {
        let (mut ticks, context) = (vec![0u64; count as usize], &self.context);
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // SAFETY: the pool has that many queries, and all of them were submitted.
        unsafe { context.device.get_query_pool_results(self.pool, 0, &mut ticks, flags) }.doing("read timestamps")?;
        let (mask, period) = (u64::MAX >> (64 - context.timestamp_bits), context.properties.limits.timestamp_period);
        let between = |pair: &[u64]| (pair[1].wrapping_sub(pair[0]) & mask) as f64 * f64::from(period);
        Ok(ticks.chunks_exact(2).map(|pair| Duration::from_nanos(between(pair) as u64)).collect())
    }
}

impl Drop for Timestamps {
    fn drop(&mut self) {
        // SAFETY: a batch keeps the timestamps that it writes until it has run.
        unsafe { self.context.device.destroy_query_pool(self.pool, None) };
    }
}
