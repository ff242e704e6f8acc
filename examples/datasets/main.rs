//! Programs on typed datasets, one in each file of this folder. Run one with
//! `cargo run --release --example datasets -- NAME [INPUT]`; without an input it reads its sample in `data/_datasets/`,
//! or for a stream the port 9999.

mod access_log;
mod components;
mod kmeans;
mod page_rank;
mod smart_plugs;
mod socket_word_count;
mod top_hashtags;
mod tweets;
mod upper_case;
mod word_count;

use std::process::ExitCode;

use zeolite::{Result, Session};

type Program = fn(&Session, &str) -> Result<()>;

const PROGRAMS: &[(&str, Program, &str)] = &[
    ("word_count", word_count::main, "data/_datasets/words.txt"),
    ("upper_case", upper_case::main, "data/_datasets/words.txt"),
    ("tweets", tweets::main, "data/_datasets/tweets.json"),
    ("access_log", access_log::main, "data/_datasets/access.log"),
    ("smart_plugs", smart_plugs::main, "data/_datasets/plugs.csv"),
    ("kmeans", kmeans::main, "data/_datasets/points.csv"),
    ("components", components::main, "data/_datasets/links.txt"),
    ("page_rank", page_rank::main, "data/_datasets/links.txt"),
    ("socket_word_count", socket_word_count::main, "localhost:9999"),
    ("top_hashtags", top_hashtags::main, "localhost:9999"),
];

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1);
    let name = arguments.next().unwrap_or_default();
    let Some((_, program, sample)) = PROGRAMS.iter().find(|(known, ..)| *known == name) else {
        let names: Vec<&str> = PROGRAMS.iter().map(|(name, ..)| *name).collect();
        eprintln!("name a program: {}", names.join(", "));
        return ExitCode::FAILURE;
    };
    let outcome = program(&Session::new(), &arguments.next().unwrap_or(sample.to_string()));
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
