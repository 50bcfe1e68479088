//! Launches that do not wait one by one.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use spirula_ir::{Error, ErrorKind};

use super::{Extent, Kernel};
use crate::Result;
use crate::data::{Arguments, Pending, lock};
use crate::runtime::output::Output;
use crate::runtime::{Budget, Device, Session};

/// Launches that run in order, and go to a GPU many at a time. Dropping the batch waits for them.
///
/// Nothing can see a [`Buffer`](crate::Buffer) too early: any other use of it waits for the batch first. A launch
/// that writes a slice waits at once.
pub struct Batch {
    device: Arc<dyn Device>,
    shared: Arc<Mutex<Recorded>>,
}

struct Recorded {
    session: Session,
    /// The first error since the last [`Batch::wait`].
    failure: Option<Error>,
    /// Where the kernels print.
    outputs: Vec<Output>,
    /// If launches are timed, whether each had any threads.
    launched: Option<Vec<bool>>,
}

impl Pending for Mutex<Recorded> {
    fn settle(&self) -> Result<()> {
        let Recorded { session, failure, .. } = &mut *lock(self);
        *failure = failure.take().or(session.wait().err());
        failure.clone().map_or(Ok(()), Err)
    }
}

impl Batch {
    /// An empty batch for the kernels of any module on `device`.
    pub fn new(device: &Arc<dyn Device>) -> Result<Self> {
        let session = Session::start(device, Budget::default())?;
        let recorded = Recorded { session, failure: None, outputs: Vec::new(), launched: None };
        Ok(Self { device: device.clone(), shared: Arc::new(Mutex::new(recorded)) })
    }

    /// A batch that measures each launch, by the device's own clock.
    pub fn timed(device: &Arc<dyn Device>) -> Result<Self> {
        let batch = Self::new(device)?;
        lock(&batch.shared).session.queue.time_launches()?;
        lock(&batch.shared).launched = Some(Vec::new());
        Ok(batch)
    }

    /// Adds a launch, with the arguments of [`Kernel::launch`].
    ///
    /// A fault may show here, at a later launch, or at a use of a buffer. From then on each of those fails, until
    /// [`Self::wait`] has reported it too.
    pub fn launch<'a>(&mut self, kernel: Kernel, groups: impl Extent, arguments: impl Arguments<'a>) -> Result<()> {
        let (launcher, options) = (&kernel.kernels.launcher, &kernel.kernels.options);
        if !Arc::ptr_eq(launcher.device(), &self.device) {
            return Err(ErrorKind::InvalidArgument.error("this kernel belongs to another device than the batch"));
        }
        let user: Weak<dyn Pending> = Arc::<Mutex<_>>::downgrade(&self.shared);
        kernel.prepare(groups.sizes(), arguments, Some(&user), |launch, placed| {
            let Recorded { session, failure, outputs, launched } = &mut *lock(&self.shared);
            failure.clone().map_or(Ok(()), Err)?;
            if !outputs.contains(&options.output) {
                outputs.push(options.output.clone());
            }
            session.budget = Budget::new(options.memory_limit, 0);
            let earlier = session.submitted;
            // SAFETY: `prepare` matched the arguments, which are borrowed until this returns. The session keeps no
            // mirror of host memory, and each buffer on the device knows of this batch.
            let result = unsafe { session.launch(launcher, launch, placed, |_| None) };
            launched.iter_mut().for_each(|launched| launched.push(session.submitted > earlier));
            result.map_err(|error| failure.insert(error.or_kind(ErrorKind::Fault)).clone())
        })
    }

    /// Runs all launches so far, and reports their first fault. The batch is then empty.
    ///
    /// A [timed](Self::timed) batch gives the time of each launch, and any other an empty list.
    pub fn wait(&mut self) -> Result<Vec<Duration>> {
        let settled = self.shared.settle();
        let Recorded { session, failure, outputs, launched } = &mut *lock(&self.shared);
        *failure = None;
        let mut times = session.queue.take_times().into_iter();
        let launched = launched.iter_mut().flat_map(std::mem::take);
        let times = launched.map(|ran| ran.then(|| times.next()).flatten().unwrap_or_default()).collect();
        settled.and(outputs.drain(..).try_for_each(|output| output.flush())).map(|()| times)
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        // Whoever wants the error has called `wait`.
        _ = self.wait();
    }
}

impl std::fmt::Debug for Batch {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Batch").finish_non_exhaustive()
    }
}
