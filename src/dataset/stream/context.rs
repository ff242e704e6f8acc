//! Gathering typed streams, and running them.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::{BatchTime, DStream, State, Tick};
use crate::api::{DataFrame, Session, StreamingQuery, start_query};
use crate::dataset::engine::Job;
use crate::dataset::frames::{columns_for, typed};
use crate::error::{Error, Result, bail, error};
use crate::formats::MemoryTable;
use crate::streaming::{BatchInfo, Clock, Rows, Schedule, Sink, Store, Trigger};

/// Of the way in which windows and states lie in a checkpoint's stores.
const FORMAT_VERSION: u32 = 1;

/// Typed streams that run together, a batch for each interval. Make the streams, give them outputs, and then
/// [`start`](Self::start).
///
/// ```no_run
/// use std::time::Duration;
///
/// let context = zeolite::Session::new().streaming_context(Duration::from_secs(1));
/// let lines = context.socket_text_stream("localhost", 9999)?;
/// lines.map(|line| (line, 1u64)).reduce_by_key(|a, b| a + b).print()?;
/// context.start()?.await_termination()?;
/// # Ok::<(), zeolite::Error>(())
/// ```
pub struct StreamingContext {
    registry: Registry,
    graph: Arc<Mutex<Graph>>,
    checkpoint: Option<PathBuf>,
    clock: Clock,
}

/// What a stream knows of its context. That holds the outputs, which hold the streams.
#[derive(Clone)]
pub struct Registry {
    pub session: Session,
    interval: Duration,
    graph: Weak<Mutex<Graph>>,
}

type Output = Box<dyn FnMut(&mut Tick) -> Result<()> + Send>;

#[derive(Default)]
struct Graph {
    inputs: Vec<DataFrame>,
    states: Vec<State>,
    /// What each state is for.
    purposes: Vec<String>,
    outputs: Vec<Output>,
    /// The first, which `start` reports.
    mistake: Option<Error>,
    has_started: bool,
}

impl Session {
    /// Starts to describe typed streams with a batch for each `interval`.
    pub fn streaming_context(&self, interval: Duration) -> StreamingContext {
        let graph = Arc::default();
        let registry = Registry { session: self.clone(), interval, graph: Arc::downgrade(&graph) };
        let is_valid = !interval.is_zero() && interval.subsec_nanos().is_multiple_of(1000);
        registry.require(is_valid, "the interval must be a positive whole number of microseconds");
        StreamingContext { registry, graph, checkpoint: None, clock: Clock::system() }
    }
}

impl StreamingContext {
    /// Keeps the sources' positions, the windows and the states in this folder, and goes on from there after a restart.
    pub fn checkpoint(self, folder: impl Into<PathBuf>) -> StreamingContext {
        StreamingContext { checkpoint: Some(folder.into()), ..self }
    }

    /// Takes the time from another clock, as a test does.
    pub fn clock(self, clock: Clock) -> StreamingContext {
        StreamingContext { clock, ..self }
    }

    /// The rows of a streaming DataFrame, such as those of Kafka or of a folder in any format, as
    /// [`DataFrame::to_dataset`] converts them.
    pub fn stream<T: DeserializeOwned + Send + 'static>(&self, frame: &DataFrame) -> Result<DStream<T>> {
        let (frame, mut graph) = (columns_for::<T>(frame)?, self.graph.lock());
        let position = graph.inputs.len();
        graph.inputs.push(frame);
        Ok(DStream::new(&self.registry, 1, move |tick| typed(&tick.inputs[position], true).map(Some)))
    }

    /// The lines that a TCP server sends.
    pub fn socket_text_stream(&self, host: &str, port: u16) -> Result<DStream<String>> {
        self.stream(
            &self.registry.session.read_stream().format("socket").option("host", host).option("port", port).load()?,
        )
    }

    /// The lines of the files that are or will be in a folder.
    pub fn text_file_stream(&self, folder: impl AsRef<Path>) -> Result<DStream<String>> {
        self.stream(&self.registry.session.read_stream().text(folder)?.select(["value"])?)
    }

    /// Runs the streams on a thread of their own, until the result is stopped or dropped. Giving a stream an output after
    /// this is an error.
    pub fn start(self) -> Result<StreamingQuery> {
        let Registry { session, interval, .. } = self.registry;
        let mut graph = std::mem::replace(&mut *self.graph.lock(), Graph { has_started: true, ..Graph::default() });
        graph.mistake.take().map_or(Ok(()), Err)?;
        if graph.outputs.is_empty() {
            bail!(INVALID_STREAM, "no stream has an output: call `print` or `for_each_batch` before `start`");
        }
        let (inputs, trigger) = (std::mem::take(&mut graph.inputs), Trigger::ProcessingTime(interval));
        let schedule = Schedule { trigger, checkpoint: self.checkpoint, clock: self.clock, ..Schedule::default() };
        start_query(&session, &inputs, schedule, Box::new(Running { session: session.clone(), graph }))
    }
}

impl fmt::Debug for StreamingContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamingContext").field("interval", &self.registry.interval).finish_non_exhaustive()
    }
}

impl StreamingQuery {
    /// Processes the input that has arrived, and then ends the stream.
    pub fn stop_gracefully(&self) -> Result<()> {
        self.process_all_available().and_then(|()| self.stop())
    }
}

impl Registry {
    /// `None` once the context is started or dropped. A stream that is made then can get no output, and so never runs.
    fn change<R>(&self, change: impl FnOnce(&mut Graph) -> R) -> Option<R> {
        let shared = self.graph.upgrade()?;
        let mut graph = shared.lock();
        (!graph.has_started).then(|| change(&mut graph))
    }

    pub fn is(&self, other: &Registry) -> bool {
        self.graph.ptr_eq(&other.graph)
    }

    pub fn require(&self, holds: bool, rule: &str) {
        if !holds {
            self.change(|graph| _ = graph.mistake.get_or_insert(Error::new("INVALID_STREAM", rule)));
        }
    }

    /// How many batches a time has, which must be a positive multiple of `unit` of them.
    pub fn batches_in(&self, time: Duration, unit: u64, name: &str) -> u64 {
        let (interval, step) = (self.interval.as_nanos().max(1), self.interval.as_nanos() * u128::from(unit));
        let batches = u32::try_from(time.as_nanos() / interval).ok();
        let batches = batches.filter(|&batches| batches > 0 && time.as_nanos().is_multiple_of(step));
        let rule = format!("a window's {name} must be a multiple of {:?}, not {time:?}", self.time_of(unit));
        self.require(batches.is_some(), &rule);
        batches.map_or(1, u64::from)
    }

    pub(super) fn add_output(&self, output: Output) -> Result<()> {
        let late = || error!(INVALID_STREAM, "a stream must get its outputs before its context is started or dropped");
        self.change(|graph| graph.outputs.push(output)).ok_or_else(late)
    }

    /// Gives its position in each [`Tick`]. A checkpoint of states with other purposes is refused.
    pub fn add_state(&self, purpose: String, store: Store) -> usize {
        let position = self.change(|graph| {
            graph.purposes.push(purpose);
            graph.states.push(State { store, derived: None });
            graph.states.len() - 1
        });
        position.unwrap_or_default()
    }

    /// The time of so many batches.
    pub fn time_of(&self, batches: u64) -> Duration {
        self.interval * batches as u32
    }
}

struct Running {
    session: Session,
    graph: Graph,
}

impl Sink for Running {
    fn signature(&self) -> String {
        format!("typed streams, version {FORMAT_VERSION}, with the states [{}]", self.graph.purposes.join("; "))
    }

    fn stores(&mut self) -> Vec<&mut Store> {
        self.graph.states.iter_mut().map(|state| &mut state.store).collect()
    }

    fn runs_every_tick(&self) -> bool {
        true
    }

    fn write(&mut self, batch: BatchInfo, inputs: Vec<Rows>) -> Result<()> {
        let frame = |rows: Rows| {
            let table = MemoryTable::new(rows.fields.clone(), rows.collect()?);
            self.session.read_table("batch", Arc::new(table))
        };
        let (time, inputs) =
            (BatchTime { id: batch.id, micros: batch.time }, inputs.into_iter().map(frame).collect::<Result<_>>()?);
        let mut tick = Tick { time, inputs, states: &mut self.graph.states, computed: HashMap::new() };
        Job::start(&self.session, |_| self.graph.outputs.iter_mut().try_for_each(|output| output(&mut tick)))
    }
}
