//! Aggregates and window functions on seeded tables, against plain models that see one group or frame at a time.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use zeolite::Session;
use zeolite::arrow::array::{ArrayRef, Int64Array, RecordBatch};

use crate::common;

#[derive(Clone, Copy)]
struct Row {
    id: i64,
    part: i64,
    key: Option<i64>,
    x: Option<i64>,
}

/// Registers the rows as the view `t`, in a session whose batches are short enough for states to be merged.
fn table(random: &mut Rng, most_rows: i64) -> (Session, Vec<Row>) {
    let [parts, keys, spread] = [[1, 3, 40], [3, 30, 1000], [2, 50, 1 << 40]].map(|it| random.choice(it).unwrap());
    let null_share = random.choice([0.0, 0.2, 0.9]).unwrap();
    let rows: Vec<Row> = (0..random.i64(most_rows / 4..most_rows))
        .map(|id| Row {
            id,
            part: random.i64(0..parts),
            key: Some(random.i64(0..keys)).filter(|_| random.f64() >= null_share / 2.0),
            x: Some(random.i64(-spread..spread)).filter(|_| random.f64() >= null_share),
        })
        .collect();
    let column = |value: fn(&Row) -> Option<i64>| Arc::new(rows.iter().map(value).collect::<Int64Array>()) as ArrayRef;
    let columns = [
        ("id", column(|row| Some(row.id))),
        ("part", column(|row| Some(row.part))),
        ("key", column(|row| row.key)),
        ("x", column(|row| row.x)),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let step = random.choice([7, 64, 1000]).unwrap();
    let slices = (0..rows.len()).step_by(step).map(|start| batch.slice(start, step.min(rows.len() - start)));
    let session = common::session();
    session.set("zeolite.batchRows", &step.to_string()).unwrap();
    session.create_data_frame(slices).unwrap().create_or_replace_temp_view("t").unwrap();
    (session, rows)
}

fn text(value: Option<impl ToString>) -> String {
    value.map_or("NULL".into(), |value| value.to_string())
}

fn values(rows: &[Row]) -> Vec<i64> {
    rows.iter().filter_map(|row| row.x).collect()
}

fn sorted(rows: &[Row]) -> Vec<i64> {
    let mut values = values(rows);
    values.sort();
    values
}

fn joined(values: impl IntoIterator<Item = i64>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}

fn mean(values: &[f64]) -> Option<f64> {
    (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
}

fn moment(rows: &[Row], power: i32) -> Option<f64> {
    let values: Vec<f64> = values(rows).into_iter().map(|x| x as f64).collect();
    let centre = mean(&values)?;
    mean(&values.iter().map(|x| (x - centre).powi(power)).collect::<Vec<_>>())
}

fn covariance(rows: &[Row]) -> Option<f64> {
    let (ids, keys): (Vec<f64>, Vec<f64>) =
        rows.iter().filter_map(|row| Some((row.id as f64, row.key? as f64))).unzip();
    let (mean_id, mean_key) = (mean(&ids)?, mean(&keys)?);
    mean(&ids.iter().zip(keys).map(|(id, key)| (id - mean_id) * (key - mean_key)).collect::<Vec<_>>())
}

fn percentile(sorted: &[i64], fraction: f64) -> Option<f64> {
    let position = sorted.len().checked_sub(1)? as f64 * fraction;
    let [low, high] = [position.floor(), position.ceil()].map(|index| sorted[index as usize] as f64);
    Some(low + (high - low) * position.fract())
}

fn discrete_percentile(rows: &[Row]) -> String {
    let sorted = sorted(rows);
    text(sorted.len().checked_sub(1).map(|last| sorted[last / 2]))
}

type Model = fn(&[Row]) -> String;

const AGGREGATES: &[(&str, Model)] = &[
    ("count(*)", |rows| rows.len().to_string()),
    ("count(x, key)", |rows| rows.iter().filter(|row| row.x.and(row.key).is_some()).count().to_string()),
    ("count_if(x > 0)", |rows| values(rows).into_iter().filter(|&x| x > 0).count().to_string()),
    ("sum(x)", |rows| text(values(rows).into_iter().reduce(|a, b| a + b))),
    ("sum(x) FILTER (WHERE id % 3 = 0)", |rows| {
        text(rows.iter().filter(|row| row.id % 3 == 0).filter_map(|row| row.x).reduce(|a, b| a + b))
    }),
    // These pass 64 bits, one in single values and one only in totals.
    ("sum(x * 10000000000BD)", |rows| {
        text(values(rows).into_iter().map(|x| x as i128 * 10i128.pow(10)).reduce(|a, b| a + b))
    }),
    ("try_sum(x * 8000000)", |rows| {
        let total = values(rows).into_iter().map(|x| x as i128 * 8_000_000).reduce(|a, b| a + b);
        text(total.and_then(|total| i64::try_from(total).ok()))
    }),
    ("sum(double(x))", |rows| text(values(rows).into_iter().reduce(|a, b| a + b))),
    ("avg(x)", |rows| text(mean(&values(rows).into_iter().map(|x| x as f64).collect::<Vec<_>>()))),
    ("min(x)", |rows| text(values(rows).into_iter().min())),
    ("max(x / 4)", |rows| text(values(rows).into_iter().max().map(|x| x as f64 / 4.0))),
    ("max('value ' || x)", |rows| text(values(rows).into_iter().map(|x| format!("value {x}")).max())),
    ("bool_and(x > 0)", |rows| text(values(rows).into_iter().map(|x| x > 0).min())),
    ("bit_and(x)", |rows| text(values(rows).into_iter().reduce(|a, b| a & b))),
    ("bit_xor(x)", |rows| text(values(rows).into_iter().reduce(|a, b| a ^ b))),
    ("first(x)", |rows| text(rows.first().and_then(|row| row.x))),
    ("last(x) IGNORE NULLS", |rows| text(values(rows).pop())),
    ("min_by(x, -id)", |rows| text(rows.iter().max_by_key(|row| row.id).and_then(|row| row.x))),
    ("max_by(id, id, 3)", |rows| {
        let ids: BTreeSet<i64> = rows.iter().map(|row| row.id).collect();
        text((!ids.is_empty()).then(|| format!("[{}]", joined(ids.into_iter().rev().take(3)))))
    }),
    ("var_pop(x)", |rows| text(moment(rows, 2))),
    ("skewness(x)", |rows| {
        text(moment(rows, 3).zip(moment(rows, 2)).filter(|it| it.1 > 0.0).map(|(a, b)| a / b.powf(1.5)))
    }),
    ("kurtosis(x)", |rows| {
        text(moment(rows, 4).zip(moment(rows, 2)).filter(|it| it.1 > 0.0).map(|(a, b)| a / b / b - 3.0))
    }),
    ("covar_pop(id, key)", |rows| text(covariance(rows))),
    ("percentile(x, 0.3)", |rows| text(percentile(&sorted(rows), 0.3))),
    ("percentile(x, 0.75, id % 3)", |rows| {
        let copies: Vec<Row> = rows.iter().flat_map(|&row| vec![row; row.id as usize % 3]).collect();
        text(percentile(&sorted(&copies), 0.75))
    }),
    ("approx_percentile(x, 0.5)", discrete_percentile),
    ("mode(x, true)", |rows| {
        text(sorted(rows).chunk_by(|a, b| a == b).rev().max_by_key(|run| run.len()).map(|run| run[0]))
    }),
    ("collect_list(x)", |rows| format!("[{}]", joined(values(rows)))),
    ("collect_set(x)", |rows| format!("[{}]", joined(BTreeSet::from_iter(values(rows))))),
    ("listagg(x, ',')", |rows| text(Some(joined(values(rows))).filter(|joined| !joined.is_empty()))),
];

/// Spark allows these over whole partitions at most.
const ORDERED_AGGREGATES: &[(&str, Model)] = &[
    ("median(x)", |rows| text(percentile(&sorted(rows), 0.5))),
    ("percentile_cont(0.1) WITHIN GROUP (ORDER BY x DESC)", |rows| text(percentile(&sorted(rows), 0.9))),
    ("percentile_disc(0.5) WITHIN GROUP (ORDER BY x)", discrete_percentile),
    ("listagg(x, ',') WITHIN GROUP (ORDER BY x)", |rows| text(Some(joined(sorted(rows))).filter(|it| !it.is_empty()))),
];

const FRAME_FUNCTIONS: &[(&str, Model)] = &[
    ("nth_value(x, 3)", |rows| text(rows.get(2).and_then(|row| row.x))),
    ("nth_value(x, 2) IGNORE NULLS", |rows| text(values(rows).get(1))),
];

/// Whole numbers must be exact, and others close.
fn agrees(found: &str, expected: &str) -> bool {
    match (found.parse::<f64>(), expected.parse::<f64>()) {
        (Ok(a), Ok(b)) if found.contains('.') => (a - b).abs() <= 1e-6 * b.abs().max(1.0),
        _ => found == expected,
    }
}

/// Checks the result of `SELECT calls… rest` against the expected value for each row and call.
fn check(session: &Session, calls: &[String], rest: &str, rows: usize, expected: impl Fn(usize, usize) -> String) {
    let lines = common::rows(session, &format!("SELECT {} {rest}", calls.join(", "))).unwrap();
    assert_eq!(lines.len(), rows, "{rest}");
    for (row, line) in lines.iter().enumerate() {
        for (call, found) in line.split('\t').enumerate() {
            let expected = expected(row, call);
            assert!(agrees(found, &expected), "{} {rest}: row {row} is {found}, not {expected}", calls[call]);
        }
    }
}

#[test]
fn groups_agree_with_the_models() {
    let mut random = Rng::with_seed(1);
    let models = [AGGREGATES, ORDERED_AGGREGATES].concat();
    let calls: Vec<String> = models.iter().map(|model| model.0.into()).collect();
    for _ in 0..20 {
        let (session, mut rows) = table(&mut random, 2500);
        check(&session, &calls, "FROM t", 1, |_, call| models[call].1(&rows));
        check(&session, &calls, "FROM t WHERE id < 0", 1, |_, call| models[call].1(&[]));
        rows.sort_by_key(|row| row.part);
        let groups: Vec<&[Row]> = rows.chunk_by(|a, b| a.part == b.part).collect();
        check(&session, &calls, "FROM t GROUP BY part ORDER BY part", groups.len(), |row, call| {
            models[call].1(groups[row])
        });
    }
}

/// `PARTITION BY part ORDER BY key`, in any direction.
struct Order {
    descending: bool,
    nulls_first: bool,
}

impl Order {
    fn sql(&self) -> String {
        let (direction, nulls) =
            (if self.descending { "DESC" } else { "ASC" }, if self.nulls_first { "FIRST" } else { "LAST" });
        format!("PARTITION BY part ORDER BY key {direction} NULLS {nulls}")
    }

    /// The place of a row on a line, where NULLs are further off than any offset reaches.
    fn place(&self, row: &Row) -> i64 {
        row.key
            .map_or(if self.nulls_first { -1 << 40 } else { 1 << 40 }, |key| if self.descending { -key } else { key })
    }

    /// The sorted partition of `row`, and the row's position in it.
    fn partition(&self, rows: &[Row], row: &Row) -> (Vec<Row>, usize) {
        let mut partition: Vec<Row> = rows.iter().filter(|other| other.part == row.part).copied().collect();
        partition.sort_by_key(|row| self.place(row));
        let position = partition.iter().position(|other| other.id == row.id).unwrap();
        (partition, position)
    }
}

fn bound(offset: Option<i64>, unbounded: &str) -> String {
    match offset {
        None => format!("UNBOUNDED {unbounded}"),
        Some(0) => "CURRENT ROW".into(),
        Some(offset) => format!("{} {}", offset.abs(), if offset < 0 { "PRECEDING" } else { "FOLLOWING" }),
    }
}

#[test]
fn frames_agree_with_the_models() {
    let mut random = Rng::with_seed(2);
    let models = [AGGREGATES, FRAME_FUNCTIONS].concat();
    let calls: Vec<String> = models.iter().map(|model| format!("{} OVER w", model.0)).collect();
    for round in 0..48 {
        let (session, rows) = table(&mut random, if round % 8 == 0 { 300 } else { 70 });
        let (order, is_range) = (Order { descending: random.bool(), nulls_first: random.bool() }, random.bool());
        let mut offsets = [(); 2].map(|()| random.choice([-170, -25, -3, -1, 0, 0, 1, 4, 30]).unwrap());
        offsets.sort();
        let [start, end] = offsets.map(|offset| Some(offset).filter(|_| random.u8(..4) > 0));
        let frame = |row: &Row| {
            let (partition, position) = order.partition(&rows, row);
            let inside = partition.into_iter().enumerate().filter(|(index, other)| {
                let distance =
                    if is_range { order.place(other) - order.place(row) } else { *index as i64 - position as i64 };
                // No offset leads from one NULL past another.
                (is_range && row.key.or(other.key).is_none())
                    || (start.is_none_or(|start| distance >= start) && end.is_none_or(|end| distance <= end))
            });
            inside.map(|(_, row)| row).collect()
        };
        let frames: Vec<Vec<Row>> = rows.iter().map(frame).collect();
        let (unit, start, end) =
            (if is_range { "RANGE" } else { "ROWS" }, bound(start, "PRECEDING"), bound(end, "FOLLOWING"));
        let rest = format!("FROM t WINDOW w AS ({} {unit} BETWEEN {start} AND {end}) ORDER BY id", order.sql());
        check(&session, &calls, &rest, rows.len(), |row, call| models[call].1(&frames[row]));
    }
}

/// Takes the places of the partition's rows in the order, their values, and the position of the current row.
type PositionModel = fn(&[i64], &[Row], usize) -> String;

fn before(places: &[i64], at: usize) -> usize {
    places.iter().filter(|&&place| place < places[at]).count()
}

const POSITION_FUNCTIONS: &[(&str, PositionModel)] = &[
    ("row_number()", |_, _, at| (at + 1).to_string()),
    ("rank()", |places, _, at| (before(places, at) + 1).to_string()),
    ("dense_rank()", |places, _, at| BTreeSet::from_iter(&places[..=at]).len().to_string()),
    ("percent_rank()", |places, _, at| (before(places, at) as f64 / (places.len() - 1).max(1) as f64).to_string()),
    ("cume_dist()", |places, _, at| {
        (places.iter().filter(|&&place| place <= places[at]).count() as f64 / places.len() as f64).to_string()
    }),
    ("ntile(7)", |places, _, at| {
        let mut dealt: Vec<usize> = (0..places.len()).map(|row| row % 7 + 1).collect();
        dealt.sort();
        dealt[at].to_string()
    }),
    ("lag(x)", |_, rows, at| text(rows[..at].last().and_then(|row| row.x))),
    ("lag(x, -2, id)", |_, rows, at| text(rows.get(at + 2).map_or(Some(rows[at].id), |row| row.x))),
    ("lead(string(x), 3, 'none')", |_, rows, at| rows.get(at + 3).map_or("none".into(), |row| text(row.x))),
    ("lag(x, 2, 0) IGNORE NULLS", |_, rows, at| values(&rows[..at]).into_iter().nth_back(1).unwrap_or(0).to_string()),
    ("lead(x) IGNORE NULLS", |_, rows, at| text(values(&rows[at + 1..]).first())),
];

#[test]
fn ranks_and_shifts_agree_with_the_models() {
    let mut random = Rng::with_seed(3);
    let calls: Vec<String> = POSITION_FUNCTIONS.iter().map(|model| format!("{} OVER w", model.0)).collect();
    for _ in 0..30 {
        let (session, rows) = table(&mut random, 90);
        let order = Order { descending: random.bool(), nulls_first: random.bool() };
        let partitions: Vec<_> = rows.iter().map(|row| order.partition(&rows, row)).collect();
        check(
            &session,
            &calls,
            &format!("FROM t WINDOW w AS ({}) ORDER BY id", order.sql()),
            rows.len(),
            |row, call| {
                let (partition, at) = &partitions[row];
                let places: Vec<i64> = partition.iter().map(|row| order.place(row)).collect();
                POSITION_FUNCTIONS[call].1(&places, partition, *at)
            },
        );
    }
}

#[test]
fn approximate_percentiles_keep_their_bound_through_merges() {
    let session = common::session();
    // The values are a permutation of the ranks.
    let sql = "SELECT explode(approx_percentile(id * 7919 % 120000, array(0.05, 0.5, 0.93), 200)) FROM range(120000)";
    for (found, rank) in common::rows(&session, sql).unwrap().iter().zip([6_000, 60_000, 111_600]) {
        assert!(found.parse::<i64>().unwrap().abs_diff(rank) <= 120_000 / 200, "{found} for rank {rank}");
    }
}

#[test]
fn long_partitions_give_the_same_frames_when_cut_into_runs() {
    let session = common::session();
    let sql = "SELECT count_if(total <=> 30 * id - 435), count_if(middle = id - 14.5), count_if(odd = 15) FROM (
        SELECT id, sum(id) OVER w AS total, percentile(id, 0.5) OVER w AS middle, count(nullif(id % 2, 0)) OVER w AS odd
        FROM range(10000) WINDOW w AS (ORDER BY id ROWS 29 PRECEDING)) WHERE id >= 29";
    assert_eq!(common::rows(&session, sql).unwrap(), ["9971\t9971\t9971"]);
}
