//! Random joins and groupings of tables with keys, with and without the rules that prove and use them.

use fastrand::Rng;

use super::{EXCLUDED_RULES, write_parquet};
use crate::common;

/// `id` and `name` are keys. `twin` repeats one value, `gap` has one NULL, and `next` points to an `id`.
const TABLE: &str = "SELECT int(id) AS id, 'n' || id AS name, int(greatest(id, 1)) AS twin, int(nullif(id, 5)) AS gap, \
                     int(id * 7 % 50) AS next, int(id % 4) AS kind FROM range({})";
const NUMBERS: &[&str] = &["id", "id", "id", "twin", "gap", "next", "kind"];

fn query(random: &mut Rng) -> String {
    let tables = random.usize(1..4);
    let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
    let names = &["a", "b", "c"][..tables];
    let mut from = format!("{} a", pick(&["small", "large"]));
    for (position, name) in names.iter().enumerate().skip(1) {
        let source = pick(&[
            "small",
            "large",
            "(SELECT * FROM small WHERE kind = 1)",
            "(SELECT next AS id, max(name) AS name, 1 AS twin, gap, min(id) AS next, 2 AS kind FROM large GROUP BY next, gap)",
        ]);
        let (kind, other) = (pick(&["", "", "LEFT", "LEFT", "FULL"]), pick(&names[..position]));
        let (own, op, key) = (pick(NUMBERS), pick(&["=", "=", "<=>"]), pick(NUMBERS));
        from += &format!(" {kind} JOIN {source} {name} ON {name}.{own} {op} {other}.{key}");
    }
    let mut column =
        || format!("{}.{}", pick(names), pick(&["id", "id", "name", "name", "twin", "gap", "next", "kind"]));
    let (keys, counted) = ([column(), column(), column(), column()], column());
    let shown = keys[..random.usize(1..5)].join(", ");
    match random.u32(..4) {
        0 => format!("SELECT a.id, a.name, a.kind FROM {from} ORDER BY a.id DESC LIMIT 1"),
        _ => {
            format!("SELECT {shown}, count(*), count({counted}), sum(a.kind) FROM {from} GROUP BY {}", keys.join(", "))
        }
    }
}

#[test]
fn proven_keys_change_no_rows() {
    let (session, folder) = (common::session(), tempfile::tempdir().unwrap());
    for (name, rows) in [("small", "40"), ("large", "90")] {
        write_parquet(
            &session.sql(&TABLE.replace("{}", rows)).unwrap(),
            &folder.path().join(format!("{name}.parquet")),
        );
    }
    session.register_folder(folder.path()).unwrap();
    let (mut random, mut fired) = (Rng::with_seed(0), 0);
    for _ in 0..120 {
        let sql = query(&mut random);
        let [expected, actual] = [("*", "4096"), ("", "4")].map(|(excluded, batch_rows)| {
            session.set(EXCLUDED_RULES, excluded).unwrap();
            session.set("zeolite.batchRows", batch_rows).unwrap();
            let mut rows = common::rows(&session, &sql).unwrap();
            rows.sort();
            rows
        });
        assert_eq!(actual, expected, "{sql}");
        fired += usize::from(
            common::rows(&session, &format!("EXPLAIN RULES {sql}")).unwrap().concat().contains("UseUniqueKeys"),
        );
    }
    assert!(fired >= 20, "the rule fired {fired} times");
}
