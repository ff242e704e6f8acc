//! A running query, which can be interrupted and can run out of time.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use crate::config::Config;
use crate::error::{Result, error};
use crate::exec::{self, BatchStream};
use crate::physical;
use crate::runtime::Cancellation;
use crate::vector::Batch;

pub struct Execution {
    stream: BatchStream,
    cancellation: Arc<Cancellation>,
    alarm: Option<Alarm>,
}

impl Execution {
    pub fn start(plan: physical::Plan, config: Arc<Config>, cancellation: Arc<Cancellation>) -> Execution {
        let alarm = config.statement_timeout.map(|timeout| Alarm::set(timeout, Cancellation::clone(&cancellation)));
        Execution { stream: exec::execute(plan, config, Cancellation::clone(&cancellation)), cancellation, alarm }
    }

    pub fn cancellation(&self) -> Cancellation {
        Cancellation::clone(&self.cancellation)
    }
}

impl Iterator for Execution {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Result<Batch>> {
        Some(self.stream.next()?.map_err(|error| match &self.alarm {
            Some(Alarm { started, timeout, .. })
                if error.class() == "QUERY_CANCELLED" && started.elapsed() >= *timeout =>
            {
                error!(QUERY_TIMEOUT, "the query ran longer than the {timeout:?} that zeolite.statementTimeout allows")
            }
            _ => error,
        }))
    }
}

/// Cancels a query after some time, unless it is dropped first.
struct Alarm {
    started: Instant,
    timeout: Duration,
    _alive: Sender<()>,
}

impl Alarm {
    fn set(timeout: Duration, cancellation: Cancellation) -> Alarm {
        let (started, (alive, dropped)) = (Instant::now(), channel());
        std::thread::spawn(move || {
            if dropped.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
                cancellation.cancel();
            }
        });
        Alarm { started, timeout, _alive: alive }
    }
}
