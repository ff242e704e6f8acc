//! Times typed datasets against programs written by hand with rayon, and checks that their answers agree.
//!
//! `cargo bench --bench datasets -- [--scale 1] [--runs 3] [--data FOLDER] [words] [kmeans] [components] [spill]`
//!
//! Scale 1 is 1 GB of text, a million points and 10 million edges. `spark.py` times PySpark on the same files.

mod by_hand;
mod data;
mod ours;

use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::{Parser, ValueEnum};
use zeolite::{Result, Session};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Clone, Copy, ValueEnum)]
enum Task {
    Words,
    Kmeans,
    Components,
    /// `reduce_by_key` and `sort_by` on the lines of the text, with a fifth of its size as the memory limit.
    Spill,
}

#[derive(Parser)]
struct Arguments {
    #[arg(default_values = ["words", "kmeans", "components", "spill"])]
    tasks: Vec<Task>,
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// The best of so many runs counts. With 0, the data is only generated.
    #[arg(long, default_value_t = 3)]
    runs: usize,
    #[arg(long, default_value = "target/bench-datasets")]
    data: PathBuf,
    /// Cargo passes it.
    #[arg(long, hide = true)]
    bench: bool,
}

/// It gives a summary of its answer.
type Program = fn(&Path) -> Result<String>;

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    let Arguments { tasks, scale, runs, data: folder, .. } = Arguments::parse();
    for task in tasks {
        let (path, programs): (_, &[(&str, Program)]) = match task {
            Task::Words => (
                data::words(&folder, scale)?,
                &[
                    ("words, by hand", by_hand::words),
                    ("words, flat_map", ours::words_by_flat_map),
                    ("words, flat_map_into", ours::words_by_collector),
                    ("words, aggregate", ours::words_by_aggregate),
                ],
            ),
            Task::Kmeans => {
                (data::points(&folder, scale)?, &[("kmeans, by hand", by_hand::kmeans), ("kmeans", ours::kmeans)])
            }
            Task::Components => (
                data::edges(&folder, scale)?,
                &[("components, by hand", by_hand::components), ("components", ours::components)],
            ),
            Task::Spill => {
                spill(&data::words(&folder, scale)?, runs)?;
                continue;
            }
        };
        compare(&path, programs, runs)?;
    }
    Ok(())
}

/// The first program is the standard. They take turns, so that the machine's moods touch all alike.
fn compare(path: &Path, programs: &[(&str, Program)], runs: usize) -> Result<()> {
    let (mut best, mut standard) = (vec![f64::INFINITY; programs.len()], None);
    for _ in 0..runs {
        for ((name, program), best) in programs.iter().zip(&mut best) {
            let start = Instant::now();
            let answer = program(path)?;
            *best = best.min(start.elapsed().as_secs_f64());
            assert_eq!(&answer, standard.get_or_insert(answer.clone()), "{name} disagrees");
        }
    }
    let Some(answer) = standard else { return Ok(()) };
    for ((name, _), seconds) in programs.iter().zip(&best) {
        println!("{name:<24}{seconds:>8.3} s{:>7.2}x   {answer}", seconds / best[0]);
    }
    Ok(())
}

fn spill(path: &Path, runs: usize) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let (session, limit) = (Session::new(), path.metadata()?.len() / 5);
    let usual = session.get("zeolite.memoryLimit").unwrap_or_default();
    session.set("zeolite.memoryLimit", &limit.to_string())?;
    for (name, program) in
        [("spill, reduce_by_key", ours::count_lines as Program), ("spill, sort_by", ours::sort_lines)]
    {
        compare(path, &[(name, program)], runs)?;
    }
    Ok(session.set("zeolite.memoryLimit", &usual)?)
}
