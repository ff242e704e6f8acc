//! Bulk and delta iteration.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use serde::{Deserialize, Serialize};
use zeolite::{Dataset, Result};

use super::{Calls, sorted};
use crate::common::session;

#[test]
fn a_thousand_rounds_grow_neither_lineage_nor_partitions() -> Result<()> {
    let session = session();
    session.set("spark.default.parallelism", "3")?;
    session.set("zeolite.threads", "1")?;
    let ones = session.parallelize([(0, 1), (1, 1)]);
    let sums =
        ones.iterate(1000, |sums| Ok(sums.join(&ones).map(|(k, (a, b))| (k, a + b)).union(&sums.filter(|_| false))))?;
    assert_eq!(sorted(sums.collect()?), [(0, 1001), (1, 1001)]);
    assert!(sums.explain() == "Stage 1\n  #1 iterate, after round 1000\n" && sums.num_partitions()? <= 3);
    Ok(())
}

#[test]
fn a_loop_ends_at_convergence_or_its_limit_or_an_error() -> Result<()> {
    let start = session().parallelize([1000]);
    let halve = |numbers: &Dataset<i32>| Ok(numbers.map(|n| n / 2));
    let until_close = |rounds| start.iterate_until(rounds, halve, |a, b| Ok(a.collect()?[0] - b.collect()?[0] < 40));
    assert_eq!(
        [until_close(0)?.collect()?, until_close(2)?.collect()?, until_close(99)?.collect()?],
        [[1000], [250], [31]]
    );
    let failing =
        start.iterate(9, |numbers| Ok(halve(numbers)?.try_filter(|n| if *n > 100 { Ok(true) } else { Err("low") })));
    assert_eq!(failing.unwrap_err().class(), "TASK_FAILED");
    Ok(())
}

type Pairs = Dataset<(u32, u32)>;

#[test]
fn invariants_are_computed_once() -> Result<()> {
    let steps: [fn(&Pairs, &Pairs) -> Pairs; 9] = [
        |state, fixed| state.join(fixed).map_values(|(a, _)| a),
        |state, fixed| fixed.left_outer_join(state).map_values(|(a, _)| a),
        |state, fixed| state.cogroup(fixed).map_values(|(a, _)| a[0]),
        |state, fixed| state.join_by(fixed, |a| a.0, |b| b.0).keys(),
        |state, fixed| fixed.map_with(state, |pair, _| pair),
        |state, fixed| state.cartesian(fixed).filter(|(a, b)| a == b).keys(),
        |state, fixed| state.union(fixed).distinct(),
        |state, fixed| state.intersection(fixed),
        |state, fixed| fixed.subtract(&state.filter(|_| false)),
    ];
    let (session, pairs) = (session(), (0..20).map(|n| (n, n)));
    for (number, step) in steps.iter().enumerate() {
        let calls = Calls::default();
        let fixed = calls.watch(&session.parallelize(pairs.clone()));
        let nested = |outer: &Pairs| outer.iterate(2, |inner| Ok(step(inner, &fixed)));
        let result = session.parallelize(pairs.clone()).iterate(2, nested)?;
        assert_eq!((sorted(result.collect()?), calls.take()), (pairs.clone().collect(), 20), "step {number}");
    }
    Ok(())
}

#[test]
fn a_delta_round_touches_only_its_workset() -> Result<()> {
    static COPIES: AtomicUsize = AtomicUsize::new(0);

    /// Any shuffling or indexing of it shows as copies.
    #[derive(Serialize, Deserialize)]
    struct Counted(u32);

    impl Clone for Counted {
        fn clone(&self) -> Counted {
            COPIES.fetch_add(1, Relaxed);
            Counted(self.0)
        }
    }

    let session = session();
    session.set("spark.default.parallelism", "2")?;
    session.set("zeolite.threads", "1")?;
    let next = session.parallelize(0..5000).map(|n| (n, Counted(n + 1)));
    let (unvisited, start) = (session.parallelize(0..5000).map(|n| (n, Counted(0))), session.parallelize([(0, ())]));
    let (mut copies, calls) = (Vec::new(), Calls::default());
    let visited = Dataset::iterate_delta(
        &unvisited,
        &start,
        |(n, _)| *n,
        1000,
        |solution, here| {
            copies.push(COPIES.swap(0, Relaxed));
            let changes = calls.watch(&solution.join(here).map_values(|((), (_, old))| Counted(old.0 + 1)));
            Ok((changes.clone(), changes.join(&next).map(|(_, (_, next))| (next.0, ()))))
        },
    )?;
    assert!(copies.len() == 1000 && copies[50..].iter().all(|copies| *copies < 10), "{copies:?}");
    assert_eq!(calls.take(), 1000);
    let found = sorted(visited.map_values(|visits| visits.0).collect()?);
    assert!(found.into_iter().eq((0..5000).map(|n| (n, u32::from(n < 1000)))));
    Ok(())
}

#[test]
fn a_delta_adds_keys_and_sees_the_solution_of_its_round() -> Result<()> {
    let session = session();
    let (solution, work) = (session.parallelize([(0u32, 0u32)]), session.parallelize([(0u32, ())]));
    let mut rounds = 0;
    let result = solution.iterate_delta(
        &work,
        |(n, _)| *n,
        99,
        |solution, work| {
            rounds += 1;
            let changes = work.map(|(n, ())| (n + 1, 10 * n));
            // The key that this round adds is still unknown.
            let next = solution.get(&changes).filter(|(n, (_, known))| known.is_none() && *n < 3).map_values(drop);
            Ok((changes, next))
        },
    )?;
    assert_eq!((sorted(result.collect()?), rounds), (vec![(0, 0), (1, 0), (2, 10), (3, 20)], 3));
    Ok(())
}
