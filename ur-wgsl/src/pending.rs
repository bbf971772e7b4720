//! Builds that run in the background, for `Shader::build_async` and `Module::kernel_async`. They share one
//! queue and at most a thread for each core, and a thread ends as soon as the queue is empty.

use std::collections::VecDeque;
use std::num::NonZero;
use std::pin::Pin;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::task::{self, Poll, Waker};
use std::{fmt, panic, process, thread};

use ur_core::adapter::lock;
use ur_core::{Error, ErrorKind, Result};

use crate::{Kernel, front};

/// A kernel that is being built on another thread. Await it on any executor, or [`wait`](Self::wait) for it.
/// The build runs whether or not it is polled, and a drop cancels it unless it has begun.
///
/// ```
/// # let context = ur_core::Context::new(&ur_core::Device::from_adapter(&ur_host::Host::new())?)?;
/// let source = "@compute @workgroup_size(1) fn first() {} @compute @workgroup_size(2) fn second() {}";
/// let module = ur_wgsl::Module::new(source)?;
/// let [first, second] = ["first", "second"].map(|name| module.kernel_async(&context, name));
/// # pollster::block_on(async {
/// let (first, second) = (first.await?, second.await?);
/// assert_eq!(second.interface().workgroup_size, [2, 1, 1]);
/// # Ok::<(), ur_core::Error>(())
/// # })?;
/// # Ok::<(), ur_core::Error>(())
/// ```
#[must_use = "a drop cancels the build"]
pub struct PendingKernel(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    result: Option<Result<Kernel>>,
    waker: Option<Waker>,
}

struct Job {
    build: Box<dyn FnOnce() -> Result<Kernel> + Send>,
    pending: Weak<Shared>,
}

struct Pool {
    jobs: VecDeque<Job>,
    threads: usize,
    /// The process that has those threads. A child of `fork` has none of them.
    process: u32,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { jobs: VecDeque::new(), threads: 0, process: 0 });

impl PendingKernel {
    pub(crate) fn spawn(build: impl FnOnce() -> Result<Kernel> + Send + 'static) -> Self {
        let shared = Arc::<Shared>::default();
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let mut pool = lock(&POOL);
        if pool.process != process::id() {
            (pool.process, pool.threads) = (process::id(), 0);
        }
        if pool.threads < cores {
            match thread::Builder::new().name("ur-wgsl-build".into()).spawn(run_jobs) {
                Ok(_) => pool.threads += 1,
                Err(_) if pool.threads > 0 => {}
                Err(error) => {
                    let message = format!("the thread for a build did not start: {error}");
                    shared.finish(Err(Error::new(ErrorKind::OutOfResources, message)));
                    return Self(shared);
                }
            }
        }
        pool.jobs.push_back(Job { build: Box::new(build), pending: Arc::downgrade(&shared) });
        Self(shared)
    }

    /// Blocks until the build has ended.
    ///
    /// # Errors
    ///
    /// As for the call that builds without another thread.
    pub fn wait(self) -> Result<Kernel> {
        let mut state = lock(&self.0.state);
        loop {
            if let Some(result) = state.result.take() {
                return result;
            }
            state = self.0.ended.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Future for PendingKernel {
    type Output = Result<Kernel>;

    fn poll(self: Pin<&mut Self>, task: &mut task::Context<'_>) -> Poll<Self::Output> {
        let mut state = lock(&self.0.state);
        if let Some(result) = &state.result {
            return Poll::Ready(result.clone());
        }
        state.waker = Some(task.waker().clone());
        Poll::Pending
    }
}

impl fmt::Debug for PendingKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PendingKernel").field("result", &lock(&self.0.state).result).finish()
    }
}

impl Shared {
    fn finish(&self, result: Result<Kernel>) {
        let waker = {
            let mut state = lock(&self.state);
            state.result = Some(result);
            state.waker.take()
        };
        self.ended.notify_all();
        // A waker that panics must not take the thread from the builds that are queued.
        let _ = panic::catch_unwind(|| waker.map(Waker::wake));
    }
}

fn run_jobs() {
    while let Some(Job { build, pending }) = next_job() {
        if let Some(shared) = pending.upgrade() {
            // That thread turns a panic into an error.
            shared.finish(front::on_compiler_thread(build));
        }
    }
}

/// Takes a job, or else counts the calling thread as ended.
fn next_job() -> Option<Job> {
    let mut pool = lock(&POOL);
    let job = pool.jobs.pop_front();
    pool.threads -= usize::from(job.is_none());
    job
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[test]
    fn polling_does_not_wait_for_the_build_and_a_panic_is_its_error() {
        let (release, released) = mpsc::channel::<()>();
        let mut pending = PendingKernel::spawn(move || panic!("{:?}", released.recv()));
        let mut task = task::Context::from_waker(Waker::noop());
        assert!(Pin::new(&mut pending).poll(&mut task).is_pending());
        release.send(()).unwrap();
        assert_eq!(pollster::block_on(pending).unwrap_err().kind(), ErrorKind::BuildFailed);
    }
}
