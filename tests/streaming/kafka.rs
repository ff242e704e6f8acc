//! Kafka, on librdkafka's mock cluster.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use zeolite::OutputMode::Append;
use zeolite::{Error, Trigger};

use super::{Output, Rig, json};

struct Cluster {
    producer: BaseProducer,
    mock: MockCluster<'static, DefaultProducerContext>,
}

impl Cluster {
    /// It has the topic `t`, of three partitions.
    fn new() -> Cluster {
        let mock = MockCluster::new(1).unwrap();
        mock.create_topic("t", 3, 1).unwrap();
        let mut config = ClientConfig::new();
        config
            .set("bootstrap.servers", mock.bootstrap_servers())
            .set("linger.ms", "0")
            .set("enable.idempotence", "true");
        Cluster { producer: config.create().unwrap(), mock }
    }

    fn send(&self, topic: &str, records: impl IntoIterator<Item = (i32, impl AsRef<str>)>) {
        for (partition, value) in records {
            let record = BaseRecord::<str, str>::to(topic).partition(partition).payload(value.as_ref()).timestamp(5000);
            self.producer.send(record).unwrap();
        }
        while self.producer.in_flight_count() > 0 {
            self.producer.poll(Duration::from_millis(1));
        }
    }

    fn view(&self, options: &str) -> String {
        let servers = self.mock.bootstrap_servers();
        format!(
            "CREATE OR REPLACE TEMP VIEW records USING kafka OPTIONS (kafka.bootstrap.servers '{servers}', {options})"
        )
    }
}

fn values(rig: &Rig) -> zeolite::Result<Vec<String>> {
    let output = Output::default();
    rig.run_once(&rig.sql("SELECT string(value) FROM STREAM(records)")?, Append, &output).map(|_| output.take())
}

#[test]
fn records_have_sparks_columns_and_come_in_bounded_batches() {
    let (rig, cluster, output) = (Rig::new(), Cluster::new(), Output::default());
    cluster.send("t", [(0, "a"), (0, "b"), (2, "c")]);
    rig.sql(&cluster.view("subscribe 't', startingOffsets 'earliest', maxOffsetsPerTrigger 2")).unwrap();
    let frame = rig.sql("SELECT key, string(value), topic, partition, offset, timestamp FROM records").unwrap();
    let reports = rig.run_once(&frame, Append, &output).unwrap();
    let time = "1970-01-01 00:00:05";
    assert_eq!(output.take(), ["a|t|0|0", "b|t|0|1", "c|t|2|0"].map(|record| format!("NULL|{record}|{time}")));
    assert!(reports.iter().all(|batch| batch.input_rows <= 2));
}

#[test]
fn the_starting_offsets_are_fixed_by_the_first_run() {
    for (starting, first) in [("latest", &[][..]), (r#"{"t": {"0": 1, "1": -2, "2": -1}}"#, &["b", "c"])] {
        let (rig, cluster) = (Rig::new(), Cluster::new());
        cluster.send("t", [(0, "a"), (0, "b"), (1, "c"), (2, "d")]);
        rig.sql(&cluster.view(&format!("subscribe 't', startingOffsets '{starting}'"))).unwrap();
        assert_eq!(values(&rig).unwrap(), first);
        cluster.send("t", [(2, "e")]);
        assert_eq!(values(&rig).unwrap(), ["e"]);
    }
}

#[test]
fn new_partitions_are_read_from_their_start_and_a_lost_broker_is_awaited() {
    let (rig, cluster, output) = (Rig::new(), Cluster::new(), Output::default());
    rig.sql(&cluster.view("subscribePattern 't.*'")).unwrap();
    let query = output.stepped(&rig.sql("SELECT string(value) FROM records").unwrap(), Append);
    ["t2", "other"].iter().for_each(|topic| cluster.mock.create_topic(topic, 2, 1).unwrap());
    ["t", "t2", "other"].iter().for_each(|topic| cluster.send(topic, [(1, topic)]));
    query.process_all_available().unwrap();
    assert_eq!(output.take(), ["t", "t2"]);

    cluster.send("t", [(0, "before")]);
    cluster.mock.broker_down(1).unwrap();
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| query.process_all_available());
        // A reader that gives up does so by now.
        let other = Rig::new();
        other.sql(&cluster.view("subscribe 't', kafkaConsumer.pollTimeoutMs 1")).unwrap();
        assert_eq!(values(&other).unwrap_err().class(), "KAFKA_FAILED");
        cluster.mock.broker_up(1).unwrap();
        waiting.join().unwrap().unwrap();
    });
    cluster.send("t", [(0, "after")]);
    query.process_all_available().unwrap();
    assert_eq!(output.take(), ["after", "before"]);
}

#[test]
fn a_batch_that_failed_is_fetched_again_by_its_offsets() {
    let (rig, cluster, output) = (Rig::new(), Cluster::new(), Output::default());
    cluster.send("t", [(0, "a"), (0, "b")]);
    rig.sql(&cluster.view(r#"assign '{"t": [0]}', startingOffsets 'earliest'"#)).unwrap();
    let frame = rig.sql("SELECT string(value) FROM records").unwrap();
    let failing = frame
        .write_stream()
        .foreach_batch(|rows, _| if rows.is_empty()? { Ok(()) } else { Err(Error::new("DOWN", "")) });
    failing.checkpoint(rig.path("ck")).trigger(Trigger::AvailableNow).start().unwrap().await_termination().unwrap_err();
    cluster.send("t", [(0, "c"), (1, "unassigned")]);
    rig.run_once(&frame, Append, &output).unwrap();
    assert_eq!(output.take_batches(), [&["a", "b"][..], &["c"]]);
}

#[test]
fn records_that_were_deleted_unread_stop_the_stream() {
    let (rig, cluster) = (Rig::new(), Cluster::new());
    rig.sql(&cluster.view("subscribe 't'")).unwrap();
    values(&rig).unwrap();
    // The mock keeps 5 MiB of a partition.
    (0..8).for_each(|_| cluster.send("t", [(0, "x".repeat(900_000))]));
    assert_eq!(values(&rig).unwrap_err().class(), "KAFKA_DATA_LOSS");
    rig.sql(&cluster.view("subscribe 't', failOnDataLoss false")).unwrap();
    assert!((1..8).contains(&values(&rig).unwrap().len()));
}

#[test]
fn rows_go_to_a_topic() {
    let (rig, cluster, output) = (Rig::new(), Cluster::new(), Output::default());
    rig.feed(&[("a", 0, 1), ("b", 0, 2)]);
    let copy = |columns| {
        format!(
            "COPY (SELECT {columns} FROM STREAM(events)) TO 't'
             (FORMAT kafka, kafka.bootstrap.servers '{}', TRIGGER 'available now')",
            cluster.mock.bootstrap_servers()
        )
    };
    rig.fails(&copy("k, v"), "INVALID_OPTIONS", "`value`");
    rig.fails(&copy("v AS value"), "DATATYPE_MISMATCH", "`value`");
    rig.sql(&copy(
        "k AS key, string(v) AS value, int(v) AS partition, array(struct('h' AS key, binary(k) AS value)) AS headers",
    ))
    .unwrap();
    rig.sql(&cluster.view("subscribe 't', startingOffsets 'earliest', includeHeaders true")).unwrap();
    let read = "SELECT string(key), string(value), partition, headers[0].key, string(headers[0].value) FROM records";
    rig.run_once(&rig.sql(read).unwrap(), Append, &output).unwrap();
    assert_eq!(output.take(), ["a|1|1|h|a", "b|2|2|h|b"]);
}

/// One partition keeps the events in order, so that none is late.
#[test]
fn kills_lose_and_repeat_nothing() {
    let (rig, cluster) = (Rig::new(), Cluster::new());
    let setup = format!(
        "{}; CREATE TEMP VIEW events AS SELECT e.* FROM
         (SELECT from_json(string(value), 'k STRING, at TIMESTAMP, v BIGINT') AS e FROM STREAM(records))",
        cluster.view("subscribe 't', startingOffsets 'earliest', maxOffsetsPerTrigger 20, kafka.fetch.wait.max.ms 5")
    );
    super::kills::survives_kills(&rig, &setup, &|events| {
        cluster.send("t", events.iter().map(|event| (1, json(event))))
    });
}
