//! How plans are cut, as EXPLAIN tells it.

use super::{InProcess, analyzed, metric, on, rows, session};

#[test]
fn explain_shows_the_stages_without_running_them() {
    let (session, cluster) = session();
    let plan = rows(&session, "EXPLAIN SELECT id % 7, count(*) FROM range(9000) GROUP BY 1").join("\n");
    for part in
        ["isFinalPlan=false", "Stage 1 -> hashpartitioning(", "partial_count", "Stage 2 -> rows", "from stage 1"]
    {
        assert!(plan.contains(part), "{part} is not in {plan}");
    }
    assert!(cluster.take_seen().plans.is_empty());
}

#[test]
fn the_number_of_tasks_follows_the_measured_rows() {
    let session = session().0;
    let stages =
        |groups: usize| analyzed(&session, &format!("SELECT id % {groups}, count(*) FROM range(9000) GROUP BY 1"));
    assert_eq!((metric(&stages(7), "tasks"), metric(&stages(7), "rows")), (vec![3, 1], vec![21, 7]));
    assert_eq!((metric(&stages(4000), "tasks"), metric(&stages(4000), "rows")), (vec![3, 3], vec![9000, 4000]));
    assert!(metric(&stages(4000), "shuffled")[0] > 0);
}

#[test]
fn a_side_is_broadcast_if_it_proves_small() {
    let session = session().0;
    let join = |kept: usize| {
        let side = format!("SELECT id FROM range(8000) WHERE pmod(hash(id), 100) < {kept}");
        analyzed(
            &session,
            &format!(
                "SELECT count(*) FROM range(9000) a LEFT JOIN ({side}) b USING (id) WHERE b.id IS NULL OR a.id > 5"
            ),
        )
    };
    assert!(join(1).contains("BroadcastHashJoin"), "{}", join(1));
    assert!(join(99).contains("ShuffledHashJoin"), "{}", join(99));
}

#[test]
fn a_skewed_partition_is_split() {
    let (session, cluster) = on(InProcess::new(6, 100));
    rows(&session, "SET spark.sql.autoBroadcastJoinThreshold = -1");
    let sql = "SELECT a.id FROM (SELECT id, id DIV 20000 AS k FROM range(9000)) a JOIN range(1) b ON k = b.id";
    // All rows have one key, and so one bucket.
    assert_eq!(metric(&analyzed(&session, sql), "tasks"), [1, 6, 6]);
    assert_eq!(rows(&session, sql).len(), 9000);
    assert_eq!(cluster.take_seen().cancelled, 0);
}

#[test]
fn a_large_sort_has_a_task_for_each_range() {
    let session = session().0;
    for key in ["hash(id)", "id DIV 20000"] {
        let stages = analyzed(&session, &format!("SELECT id FROM range(9000) ORDER BY {key}"));
        assert!(stages.contains("rangepartitioning("), "{stages}");
        assert_eq!(metric(&stages, "tasks").last(), Some(&3), "{stages}");
    }
}

#[test]
fn a_sort_stores_its_rows_first_only_if_they_take_work_to_make() {
    let session = session().0;
    let moved = |from: &str| {
        let sql = format!("SELECT id FROM {from} ORDER BY hash(id)");
        metric(&analyzed(&session, &sql), "rows").into_iter().filter(|&rows| rows == 9000).count()
    };
    assert_eq!(moved("range(9000)"), 2);
    assert_eq!(moved("(SELECT id * id AS id FROM range(9000))"), 3);
}

#[test]
fn close_numbers_are_shuffled_in_few_bytes() {
    let sql = "SELECT lag(id) OVER (PARTITION BY id % 10 ORDER BY id) FROM range(1e15::BIGINT, 1e15::BIGINT + 60000)";
    let stages = analyzed(&session().0, sql);
    // Two bytes tell each id from the least, where a BIGINT has eight.
    assert!((117..150).contains(&metric(&stages, "shuffled")[0]) && stages.contains(" KB)"), "{stages}");
}

#[test]
fn rows_that_are_together_are_not_shuffled_again() {
    let sql = "SELECT k, rank() OVER (PARTITION BY k ORDER BY id), count(*) OVER (PARTITION BY k, id % 2)
               FROM (SELECT id, id % 500 AS k FROM range(9000))";
    assert_eq!(metric(&analyzed(&session().0, sql), "tasks"), [3, 3]);
}

#[test]
fn shuffled_rows_do_not_reach_the_driver() {
    let (session, cluster) = session();
    assert_eq!(rows(&session, "SELECT count(DISTINCT id * 3) FROM range(100000)"), ["100000"]);
    assert!(cluster.take_seen().fetched_bytes < 4096);
}

#[test]
fn a_limit_runs_only_the_first_tasks() {
    let (session, cluster) = session();
    assert_eq!(rows(&session, "SELECT id FROM range(1000000000000) WHERE id > 4 LIMIT 2"), ["5", "6"]);
    assert!(cluster.take_seen().plans.len() <= 4);
}

#[test]
fn rows_that_the_driver_holds_are_sent_unless_they_are_few() {
    let (session, cluster) = session();
    rows(&session, "CREATE TABLE many AS SELECT id FROM range(900)");
    rows(&session, "CREATE TABLE few AS SELECT id FROM range(9)");
    cluster.take_seen();
    assert_eq!(rows(&session, "SELECT sum(id) FROM few"), ["36"]);
    assert!(cluster.take_seen().plans.is_empty());
    assert_eq!(rows(&session, "SELECT sum(id) FROM many"), ["404550"]);
    assert_eq!(cluster.take_seen().plans.len(), 4);
}

#[test]
fn a_master_is_local_or_ray() {
    let (session, cluster) = session();
    session.set_master("local[3]", || unreachable!()).unwrap();
    assert_eq!(session.get("zeolite.threads").unwrap(), "3");
    rows(&session, "SELECT count(*) FROM range(9000)");
    assert!(cluster.take_seen().plans.is_empty());
    assert_eq!(session.set_master("yarn", || unreachable!()).unwrap_err().class(), "INVALID_MASTER");
    assert_eq!(session.set_master("local[0]", || unreachable!()).unwrap_err().class(), "INVALID_CONF_VALUE");
}
