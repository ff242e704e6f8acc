//! How other threads watch and steer a running stream.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::{Clock, StreamingQueryProgress};
use crate::error::Result;

const RECENT_BATCHES: usize = 100;

#[derive(Default)]
pub struct Control {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    is_stopping: bool,
    /// How many requests to work off the input have been made, and met.
    drains_asked: u64,
    drains_done: u64,
    /// The time of the trigger that the driver waits for.
    waits_for: Option<i64>,
    recent: VecDeque<StreamingQueryProgress>,
    outcome: Option<Result<()>>,
}

pub(super) enum Request {
    Stop,
    /// With its number.
    Drain(u64),
}

impl Control {
    /// Ends the stream after the batch that is running.
    pub fn stop(&self) {
        self.change(|state| state.is_stopping = true);
    }

    /// Waits until the input that has arrived is processed.
    pub fn drain(&self) -> Result<()> {
        let request = self.change(|state| {
            state.drains_asked += 1;
            state.drains_asked
        });
        self.wait_until(|state| state.drains_done >= request)
    }

    /// Waits until the driver has nothing to do before a time that is still to come.
    pub fn await_idle(&self, clock: &Clock) -> Result<()> {
        self.wait_until(|state| state.waits_for.is_some_and(|time| time > clock.now()))
    }

    pub fn await_end(&self) -> Result<()> {
        self.wait_until(|_| false)
    }

    pub fn is_active(&self) -> bool {
        self.state.lock().outcome.is_none()
    }

    pub fn recent_progress(&self) -> Vec<StreamingQueryProgress> {
        self.state.lock().recent.iter().cloned().collect()
    }

    pub fn end(&self, outcome: Result<()>) {
        self.change(|state| state.outcome = Some(outcome));
    }

    /// Gives the outcome if the stream ends first.
    fn wait_until(&self, is_done: impl Fn(&State) -> bool) -> Result<()> {
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, |state| state.outcome.is_none() && !is_done(state));
        state.outcome.clone().unwrap_or(Ok(()))
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock());
        self.changed.notify_all();
        result
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.state.lock().is_stopping
    }

    /// Sleeps for `duration`, on the way to a trigger at `time`, unless there is a request.
    pub(super) fn sleep(&self, duration: Duration, time: Option<i64>) -> Option<Request> {
        let request = |state: &State| match state.is_stopping {
            true => Some(Request::Stop),
            false => (state.drains_asked > state.drains_done).then_some(Request::Drain(state.drains_asked)),
        };
        let mut state = self.state.lock();
        if request(&state).is_none() && !duration.is_zero() {
            state.waits_for = time;
            self.changed.notify_all();
            self.changed.wait_for(&mut state, duration);
        }
        request(&state)
    }

    pub(super) fn wake(&self) {
        self.state.lock().waits_for = None;
    }

    pub(super) fn drained(&self, request: u64) {
        self.change(|state| state.drains_done = request);
    }

    pub(super) fn report(&self, progress: StreamingQueryProgress) {
        let recent = &mut self.state.lock().recent;
        recent.drain(..(recent.len() + 1).saturating_sub(RECENT_BATCHES));
        recent.push_back(progress);
    }
}
