//! The threads that talk to servers, so that workers can decode while requests are under way.

use std::error::Error;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::task::AbortHandle;

use crate::runtime::{Cancellation, check_cancelled};

const CANCELLATION_DELAY: Duration = Duration::from_millis(40);

static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).div_ceil(4).max(2);
    Builder::new_multi_thread().worker_threads(threads).thread_name("zeolite-network").enable_all().build()
});

/// Work on the network's threads, which ends if this is dropped.
pub struct Task<T> {
    outcome: Receiver<T>,
    running: Option<AbortHandle>,
}

impl<T: Send + 'static> Task<T> {
    pub fn start(work: impl Future<Output = T> + Send + 'static) -> Task<T> {
        let (sender, outcome) = channel();
        let work = async move { _ = sender.send(work.await) };
        Task { outcome, running: RUNTIME.as_ref().ok().map(|runtime| runtime.spawn(work).abort_handle()) }
    }
}

impl<T> Task<Result<T, Failure>> {
    /// Stops if the query does. Unlike Tokio's own ways to wait, this also works on a thread of the caller's runtime.
    pub fn wait(self) -> Result<T, Failure> {
        loop {
            match self.outcome.recv_timeout(CANCELLATION_DELAY) {
                Ok(outcome) => return outcome,
                Err(RecvTimeoutError::Timeout) => check_cancelled().map_err(|stop| Failure::new(stop.message()))?,
                Err(RecvTimeoutError::Disconnected) => return Err(Failure::new("the threads for the network failed")),
            }
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.running.iter().for_each(AbortHandle::abort);
    }
}

/// Runs `work` on the network's threads, and waits for it.
pub fn run<T: Send + 'static>(work: impl Future<Output = Result<T, Failure>> + Send + 'static) -> Result<T, Failure> {
    Task::start(work).wait()
}

/// Does `work` even if the query is cancelled: for commits and clean-up.
pub fn to_the_end<R>(work: impl FnOnce() -> R) -> R {
    Cancellation::default().scope(work)
}

/// Why a request failed. Libraries quote URLs and servers quote requests, either of which may hold credentials, so this
/// keeps only the innermost cause, or the status and the code of an answer.
#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Option<u16>,
    pub reason: String,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Failure {
        Failure { status: None, reason: reason.into() }
    }
}

impl<E: Error + 'static> From<E> for Failure {
    fn from(error: E) -> Failure {
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let text = causes.last().map(ToString::to_string).unwrap_or_default();
        let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
        let code = code.map_or(String::new(), |(code, _)| format!(" ({code})"));
        if let Some((_, rest)) = text.split_once("status code: ") {
            let status = rest.split(':').next().unwrap_or_default();
            let number = status.split(' ').next().and_then(|number| number.parse().ok());
            return Failure { status: number, reason: format!("the server answered {status}{code}") };
        }
        let words = text.split('<').next().unwrap_or_default().split_whitespace().filter(|word| !word.contains("://"));
        Failure::new(words.collect::<Vec<_>>().join(" ") + &code)
    }
}
