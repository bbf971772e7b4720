//! The process's one pool of threads for work on the CPU: the core's large copies, and the commands
//! of the `host` backend. No worker calls a driver.

use std::collections::VecDeque;
use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{fmt, hint, thread};

use super::Background;
use super::sync::Mutex;

/// The threads beyond one for each core, for jobs that no thread is on yet. With these, a queue
/// starts even while long kernels occupy every core.
const SPARE_THREADS: usize = 2;

/// Work that any number of threads can share.
pub trait Job: Send + Sync {
    /// Does parts of the work until none is left for this thread.
    fn run(self: Arc<Self>);

    /// How long the worker should then spin for another job, before it sleeps.
    fn spin_time(&self) -> Duration {
        Duration::ZERO
    }
}

/// How much a [`Job`] needs the worker that it asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Priority {
    /// No thread is on the job.
    First,
    /// The worker would only make the job faster.
    Extra,
}

/// The pool. It serves this project's own crates, and may change in any release.
pub struct Workers {
    cores: usize,
    state: Mutex<State>,
    /// Copies of facts about the state, which spinning threads read without its lock.
    queued: AtomicUsize,
    is_saturated: AtomicBool,
    threads: Background,
}

#[derive(Default)]
struct State {
    /// One entry for each worker that a job has asked for.
    requests: VecDeque<Arc<dyn Job>>,
    /// Threads that are awake or have been woken, and those among them that are running a job.
    awake: usize,
    busy: usize,
}

static WORKERS: LazyLock<Arc<Workers>> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    Arc::new(Workers {
        cores,
        state: Mutex::default(),
        queued: AtomicUsize::new(0),
        is_saturated: AtomicBool::new(false),
        threads: Background::outside_gate("ur-worker", cores + SPARE_THREADS),
    })
});

impl Workers {
    /// The number of cores that the process may use.
    pub fn cores() -> usize {
        WORKERS.cores
    }

    /// Whether a job is waiting for a worker while all are busy.
    pub fn is_saturated() -> bool {
        WORKERS.is_saturated.load(Relaxed)
    }

    /// Has one worker run `job`. Returns false if there is no thread and none can be started.
    pub fn request(job: Arc<dyn Job>, priority: Priority) -> bool {
        let workers = &*WORKERS;
        let spare = if priority == Priority::First { SPARE_THREADS } else { 0 };
        let mut state = workers.state.lock();
        let all_are_taken = state.awake <= state.busy + state.requests.len();
        if all_are_taken && state.awake < workers.cores + spare {
            state.awake += usize::from(workers.threads.try_call(workers, Self::serve));
        }
        if state.awake > 0 {
            state.requests.push_back(job);
            workers.publish(&state);
        }
        state.awake > 0
    }

    /// Withdraws the requests for `job` that no worker has taken.
    pub(crate) fn withdraw(job: &dyn Job) {
        let mut state = WORKERS.state.lock();
        state.requests.retain(|request| !std::ptr::addr_eq(Arc::as_ptr(request), job));
        WORKERS.publish(&state);
    }

    fn publish(&self, state: &State) {
        self.queued.store(state.requests.len(), Relaxed);
        self.is_saturated.store(state.busy + state.requests.len() > state.awake, Relaxed);
    }

    fn serve(&self) {
        let mut spin_until = Instant::now();
        let mut state = self.state.lock();
        loop {
            if let Some(job) = state.requests.pop_front() {
                state.busy += 1;
                self.publish(&state);
                drop(state);
                let spin_time = job.spin_time();
                job.run();
                spin_until = Instant::now() + spin_time;
                state = self.state.lock();
                state.busy -= 1;
                self.publish(&state);
            } else if Instant::now() < spin_until {
                drop(state);
                while self.queued.load(Relaxed) == 0 && Instant::now() < spin_until {
                    hint::spin_loop();
                }
                state = self.state.lock();
            } else {
                state.awake -= 1;
                return;
            }
        }
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Workers({} cores)", self.cores)
    }
}
