//! Commands that a queue holds back, and the thread that runs them.
//!
//! One thread at a time runs a backlog. A caller that is about to block anyway does so itself;
//! otherwise a helper thread does, which is started on demand and ends when it has been idle.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use super::Tick;
use super::task::{Ending, Task};
use super::timeline::{Dependencies, Dependency, State, Timeline};
use super::timing::Timing;
use crate::Result;
use crate::adapter::Edge;
use crate::exit::AtWork;
use crate::sync::MutexGuard;
use crate::sync::thread::{self, JoinHandle};

const HELPER_IDLE_TIME: Duration = Duration::from_millis(200);

pub(super) struct Job {
    pub(super) tick: Tick,
    pub(super) dependencies: Dependencies,
    pub(super) task: Task,
    pub(super) mark: bool,
    pub(super) timing: Option<Arc<Timing>>,
}

#[derive(Default)]
pub(super) struct Backlog {
    pub(super) jobs: VecDeque<Job>,
    runner: Runner,
    helper: Option<JoinHandle<()>>,
    /// There while the helper is the runner.
    at_work: Option<AtWork>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Runner {
    #[default]
    Nobody,
    Caller,
    Helper,
}

impl Timeline {
    /// Sees to it that the backlog runs. Jobs up to `awaited` may run on this thread.
    pub(super) fn run_backlog(self: &Arc<Self>, awaited: Tick) {
        let mut state = self.state.lock();
        if state.backlog.runner != Runner::Nobody {
            return;
        }
        state.backlog.runner = Runner::Caller;
        state = self.run_jobs(state, awaited);
        if !state.backlog.jobs.is_empty() {
            if self.summon_helper(&mut state.backlog) {
                return;
            }
            // With no thread to be had, blocking is better than leaving the work undone.
            state = self.run_jobs(state, Tick::MAX);
        }
        state.backlog.runner = Runner::Nobody;
    }

    fn summon_helper(self: &Arc<Self>, backlog: &mut Backlog) -> bool {
        if backlog.helper.is_some() {
            self.summoned.notify_all();
        } else {
            let timeline = Arc::clone(self);
            let helper = thread::Builder::new().name("ur-backlog".into());
            backlog.helper = helper.spawn(move || timeline.help()).ok();
        }
        if backlog.helper.is_some() {
            (backlog.runner, backlog.at_work) = (Runner::Helper, Some(AtWork::new()));
        }
        backlog.helper.is_some()
    }

    fn help(&self) {
        let summoned = |state: &State| state.backlog.runner == Runner::Helper;
        let mut state = self.state.lock();
        while summoned(&state) {
            state = self.run_jobs(state, Tick::MAX);
            (state.backlog.runner, state.backlog.at_work) = (Runner::Nobody, None);
            let woken = |state: &State| summoned(state) || state.backlog.helper.is_none();
            state = self.summoned.wait_until(state, HELPER_IDLE_TIME, woken);
        }
        state.backlog.helper = None;
    }

    /// Ends the threads of a timeline that gets no more commands, so that it keeps no driver open.
    pub(crate) fn dismiss_helper(&self) {
        let helper = self.state.lock().backlog.helper.take();
        if let Some(helper) = helper {
            self.summoned.notify_all();
            if helper.thread().id() != thread::current().id() {
                let _ = helper.join();
            }
        }
        self.watch.thread.dismiss();
    }

    fn run_jobs<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        last: Tick,
    ) -> MutexGuard<'a, State> {
        while let Some(job) = state.backlog.jobs.pop_front_if(|job| job.tick <= last) {
            while state.finishing > 0 {
                state = self.sleep(state);
            }
            drop(state);
            self.run(job);
            state = self.state.lock();
        }
        state
    }

    fn run(&self, Job { tick, dependencies, task, mark, timing }: Job) {
        // Even a job that fails follows all of its dependencies: later work counts on that.
        let mut outcome = Ok(());
        for dependency in dependencies {
            outcome = outcome.and(self.follow(tick, dependency));
        }
        let outcome = outcome.and_then(|()| match self.failure(tick) {
            Some(error) => Err(error),
            None => {
                self.driver.check_alive().and_then(|()| self.run_timed(&task, timing.as_deref()))
            }
        });
        if outcome.is_err() {
            // Parts of the task may be in flight.
            self.advance(tick - 1, self.native.finish(), |_| ());
        }
        // Once the tick is complete its owner may end the process, so the task's memory goes first.
        drop(task);
        match outcome {
            Ok(Ending::Submitted) => {
                if self.set_submitted(&mut self.state.lock(), tick, mark) {
                    self.catch_up();
                }
            }
            Ok(Ending::Complete) => self.advance(tick, Ok(()), |state| {
                self.set_submitted(state, tick, false);
            }),
            Err(error) => self.advance(tick, Ok(()), |state| {
                self.native.recover();
                self.fail_from(state, tick, error);
                self.set_submitted(state, tick, false);
            }),
        }
    }

    fn run_timed(&self, task: &Task, timing: Option<&Timing>) -> Result<Ending> {
        let Some(timing) = timing else { return task.run(self) };
        let stamp = |edge| {
            let _state = self.state.lock();
            timing.stamp(self, edge);
        };
        stamp(Edge::Start);
        let outcome = task.run(self);
        stamp(Edge::End);
        // The last stamp is still in flight.
        outcome.map(|_| Ending::Submitted)
    }

    /// Puts the job with `tick` after `dependency`: on the device if it can, else by waiting here.
    fn follow(&self, tick: Tick, mut dependency: Dependency) -> Result<()> {
        let (point, must_succeed) = (dependency.point.clone(), dependency.must_succeed);
        let other = &point.timeline;
        if dependency.marker.is_none() && Arc::ptr_eq(&other.driver, &self.driver) {
            let mut state = other.lock_when_submitted(point.tick);
            if !point.is_complete() {
                dependency.marker = other.marker(&mut state, point.tick).ok();
            }
        }
        let on_device = dependency.marker.is_some()
            && self.wait_on_device(&mut self.lock_to_submit(), tick, dependency).is_ok();
        if !on_device {
            point.wait();
        }
        match point.failure() {
            Some(error) if must_succeed => Err(error.passed_on("work on another queue")),
            _ => Ok(()),
        }
    }
}
