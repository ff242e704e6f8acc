//! The worker threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ScopeFifo, ThreadPool, ThreadPoolBuilder};

use super::Cancellation;
use super::memory::if_small;
use crate::error::{Error, Result};

/// Enough for the deepest expression that the front ends accept.
const STACK_BYTES: usize = 64 << 20;

/// How often a thread that waits looks whether its query is cancelled, and how long it then gives the work to end.
const PATIENCE: Duration = Duration::from_millis(40);

/// How long a query keeps the threads while another waits for them, if its steps are shorter.
const TURN: Duration = Duration::from_millis(5);

/// The pool of so many threads, which starts on first use and is shared by all sessions; `None` if the system gives
/// no more threads.
fn pool(threads: usize) -> Option<Arc<ThreadPool>> {
    // A forked process, such as one of Python's `multiprocessing`, has its parent's pools but none of their threads.
    static POOLS: Mutex<Vec<(u32, Arc<ThreadPool>)>> = Mutex::new(Vec::new());
    let (process, mut pools) = (std::process::id(), POOLS.lock());
    let known = pools.iter().find(|(owner, pool)| *owner == process && pool.current_num_threads() == threads);
    known.map(|(_, pool)| pool.clone()).or_else(|| {
        let builder = ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        let pool = Arc::new(builder.thread_name(|index| format!("zeolite-{index}")).build().ok()?);
        pools.push((process, pool.clone()));
        Some(pool)
    })
}

/// Runs `work` on a pool of so many threads, or else on the caller's.
pub fn install<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    let (query, queued) = (Cancellation::current(), Queued::new());
    let work = || {
        drop(queued);
        query.scope(work)
    };
    match pool(threads) {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// As [`install`], without waiting for the result. `work` must not panic.
pub fn in_background<R: Send + 'static>(threads: usize, work: impl FnOnce() -> R + Send + 'static) -> Receiver<R> {
    let ((sender, receiver), queued) = (channel(), Queued::new());
    let work = move || {
        drop(queued);
        _ = sender.send(work());
    };
    match pool(threads) {
        Some(pool) => pool.spawn(work),
        None => work(),
    }
    receiver
}

/// As [`in_background`], for work that mostly waits for the pool.
pub fn on_own_thread<R: Send + 'static, F: FnOnce() -> R + Send + 'static>(work: F) -> Receiver<R> {
    let ((jobs, job), (sender, receiver)) = (channel::<F>(), channel());
    let (thread, results) = (std::thread::Builder::new().stack_size(2 * STACK_BYTES), sender.clone());
    match thread.name("zeolite-query".to_owned()).spawn(move || job.recv().map(|work| _ = results.send(work()))) {
        Ok(_) => _ = jobs.send(work),
        Err(_) => _ = sender.send(work()),
    }
    receiver
}

/// Waits for the result of work in the background. Once the query is cancelled, it soon leaves that to end by itself.
pub fn receive<R>(result: &Receiver<R>, query: &Cancellation) -> Result<R> {
    loop {
        let outcome = query.check();
        match result.recv_timeout(PATIENCE) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) => outcome?,
            Err(RecvTimeoutError::Disconnected) => return Err(Error::internal("a thread ended without its result")),
        }
    }
}

/// Calls functions, which cannot be left halfway. If they take or make large values, they run on a thread of their own
/// that a cancelled query does not wait for. `work` may be started twice.
pub fn interruptibly<R: Send + 'static>(
    has_large_input: bool,
    work: impl Fn() -> Result<R> + Send + 'static,
) -> Result<R> {
    if !has_large_input && let Some(result) = if_small(&work) {
        return result;
    }
    let (query, inherited) = (Cancellation::current(), Cancellation::current());
    receive(&on_own_thread(move || inherited.scope(work)), &query).flatten()
}

/// Maps `items` in order. A lone item, or a lone thread, needs no pool.
pub fn map_in_parallel<T: Send, R: Send>(
    threads: usize,
    items: Vec<T>,
    map: impl Fn(T) -> Result<R> + Send + Sync,
) -> Result<Vec<R>> {
    let query = Cancellation::current();
    let map = |item| query.check().and_then(|()| query.scope(|| map(item)));
    if threads.min(items.len()) <= 1 {
        return items.into_iter().map(map).collect();
    }
    install(threads, || items.into_par_iter().with_max_len(1).map(map).collect())
}

/// Calls `step` on each worker, side by side, until it returns false or any fails. Each call is a task of its own, so
/// queries that share the pool take turns.
pub fn take_turns<W: Send>(
    threads: usize,
    workers: &mut [W],
    step: impl Fn(&mut W) -> Result<bool> + Sync,
) -> Result<()> {
    let query = Cancellation::current();
    let step = |worker: &mut W| query.check().and_then(|()| query.scope(|| step(worker)));
    let Some(pool) = (workers.len() > 1).then(|| pool(threads)).flatten() else {
        for worker in workers {
            while step(worker)? {}
        }
        return Ok(());
    };
    let mut unfinished: Vec<&mut W> = workers.iter_mut().collect();
    while !unfinished.is_empty() {
        let turns = Turns { step: &step, started: Instant::now(), paused: Mutex::default(), failure: Mutex::default() };
        // The caller waits outside the pool: on one of its threads it would be stuck under what that took up next.
        pool.in_place_scope_fifo(|scope| {
            unfinished.into_iter().for_each(|worker| turns.spawn(scope, worker, Some(Queued::new())));
        });
        unfinished = turns.failure.into_inner().map_or(Ok(turns.paused.into_inner()), Err)?;
    }
    Ok(())
}

struct Turns<'a, 'w, W> {
    step: &'a (dyn Fn(&mut W) -> Result<bool> + Sync),
    started: Instant,
    /// The workers that have made way for another query, and are to queue up behind it.
    paused: Mutex<Vec<&'w mut W>>,
    failure: Mutex<Option<Error>>,
}

impl<'w, W: Send> Turns<'_, 'w, W> {
    fn spawn<'scope>(&'scope self, scope: &ScopeFifo<'scope>, worker: &'w mut W, queued: Option<Queued>) {
        scope.spawn_fifo(move |scope| {
            drop(queued);
            match (self.step)(worker) {
                Err(error) => _ = self.failure.lock().get_or_insert(error),
                Ok(more) if !more || self.failure.lock().is_some() => {}
                Ok(_) if self.is_over() => self.paused.lock().push(worker),
                Ok(_) => self.spawn(scope, worker, None),
            }
        });
    }

    /// Once one worker has made way the others follow, since it goes on only together with them.
    fn is_over(&self) -> bool {
        (QUEUED.load(Relaxed) > 0 && self.started.elapsed() > TURN) || !self.paused.lock().is_empty()
    }
}

/// A task from outside the pool that has not started. Rayon starts none while its threads have tasks of their own.
struct Queued;

static QUEUED: AtomicUsize = AtomicUsize::new(0);

impl Queued {
    fn new() -> Queued {
        QUEUED.fetch_add(1, Relaxed);
        Queued
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        QUEUED.fetch_sub(1, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use super::*;

    #[test]
    fn a_worker_that_made_way_goes_on_while_another_has_more_to_do() {
        let (other_query, has_gone_on) = (Arc::new(AtomicBool::new(false)), AtomicBool::new(false));
        let mut workers = [(true, 0), (false, 0)];
        let step = |(is_slow, steps): &mut (bool, usize)| {
            *steps += 1;
            if *is_slow {
                let has_run = other_query.clone();
                (*steps == 2).then(|| in_background(2, move || has_run.store(true, Relaxed)));
                std::thread::sleep(10 * TURN);
                assert!(*steps < 100, "the quick worker never went on");
            } else {
                has_gone_on.store(other_query.load(Relaxed), Relaxed);
            }
            Ok(!has_gone_on.load(Relaxed))
        };
        take_turns(2, &mut workers, step).unwrap();
    }
}
