//! The command line and the shell. They use only what the library makes public.

mod output;
mod plot;
mod report;
mod script;
mod secrets;
mod shell;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser};
use script::Stop;
use shell::Shell;

use crate::extend::Cluster;
use crate::{Error, Format, Printer, Result, Session};

/// The rows of a table that a terminal shows at first.
const TERMINAL_ROWS: usize = 40;
/// With one stack as large as the library wants, no statement maps its own.
const STACK_BYTES: usize = 128 << 20;

/// Spark's SQL over Parquet, CSV and JSON files.
///
/// With no statements to run, and a terminal as its input, it opens a shell.
#[derive(Parser)]
#[command(name = "zeolite", version, after_help = "Example:\n  zeolite -c \"SELECT count(*) FROM 'events/*.parquet'\"")]
struct Arguments {
    /// Files and folders to query, as for --data.
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Run these statements.
    #[arg(short, long, value_name = "SQL", allow_hyphen_values = true)]
    command: Vec<String>,
    /// Run the statements in a file.
    #[arg(short, long)]
    file: Vec<PathBuf>,
    /// Make a file, or each file and subfolder of a folder, a table named by its stem.
    #[arg(long, value_name = "PATH")]
    data: Vec<PathBuf>,
    /// Keep databases, tables and views in this folder, so that they last.
    #[arg(long, value_name = "DIR")]
    warehouse: Option<PathBuf>,
    /// How to print rows.
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Leave out the names of the columns.
    #[arg(long)]
    no_header: bool,
    /// Go on after a statement fails. The exit status is still 1.
    #[arg(long)]
    keep_going: bool,
    /// Where queries run: local[N] on so many threads, or ray on the Ray cluster that the environment names.
    #[arg(long, value_name = "MASTER")]
    master: Option<String>,
    /// How many workers a query may use [default: one for each core].
    #[arg(long, value_name = "N")]
    threads: Option<String>,
    /// How much memory queries may hold before they use the disk, such as 512MB [default: 80% of all].
    #[arg(long, value_name = "SIZE")]
    memory_limit: Option<String>,
    /// Stop a query that runs longer than this, such as 30s.
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// Print a script that completes these options in a command shell.
    #[arg(long, value_name = "SHELL")]
    completions: Option<clap_complete::Shell>,
}

type JoinRay<'a> = &'a dyn Fn() -> Result<Arc<dyn Cluster>>;

enum Input<'a> {
    Command(&'a str),
    File(&'a PathBuf),
}

/// Does what the `zeolite` command does with these arguments, of which the first is the program's name.
pub fn run(args: impl IntoIterator<Item = OsString>) -> ExitCode {
    let advice = "the master `ray` needs the command that `pip install 'zeolite-sql[ray]'` installs";
    run_with_ray(args, &|| Err(Error::new("INVALID_MASTER", advice)))
}

/// As [`run`], for a program that can join a Ray cluster.
pub fn run_with_ray(args: impl IntoIterator<Item = OsString>, join_ray: JoinRay) -> ExitCode {
    let matches = Arguments::command().get_matches_from(args);
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    stacker::grow(STACK_BYTES, || arguments.run(&matches, join_ray)).unwrap_or_else(|error| {
        report::plain(&error);
        ExitCode::FAILURE
    })
}

impl Arguments {
    fn run(&self, matches: &ArgMatches, join_ray: JoinRay) -> Result<ExitCode> {
        if let Some(shell) = self.completions {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "zeolite", &mut script);
            return output::say(&String::from_utf8_lossy(&script)).map(|()| ExitCode::SUCCESS);
        }
        let (mut shell, inputs) = (Shell::new(self.session(join_ray)?, self.printer()), self.inputs(matches));
        if inputs.is_empty() && io::stdin().is_terminal() {
            return Ok(shell.interact());
        }
        shell.keep_going = self.keep_going;
        let outcome = match &inputs[..] {
            [] => script::run(&mut shell, None, &mut io::stdin()),
            inputs => inputs.iter().try_for_each(|input| match input {
                Input::Command(text) => script::run(&mut shell, None, &mut text.as_bytes()),
                Input::File(path) => script::run_file(&mut shell, path),
            }),
        };
        Ok(if shell.has_failed || outcome == Err(Stop::Failed) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }

    /// Only a terminal gets less than all the rows.
    fn printer(&self) -> Printer {
        let mut printer = Printer::default();
        (printer.format, printer.header) = (self.format, !self.no_header);
        printer.max_rows = io::stdout().is_terminal().then_some(TERMINAL_ROWS);
        printer.color = output::has_color(&io::stdout());
        printer
    }

    fn session(&self, join_ray: JoinRay) -> Result<Session> {
        let session = self.warehouse.as_ref().map_or_else(|| Ok(Session::new()), Session::with_warehouse)?;
        self.master.iter().try_for_each(|master| session.set_master(master, join_ray))?;
        let settings = [
            ("zeolite.threads", &self.threads),
            ("zeolite.memoryLimit", &self.memory_limit),
            ("zeolite.statementTimeout", &self.timeout),
        ];
        for (key, value) in settings {
            value.iter().try_for_each(|value| session.set(key, value))?;
        }
        self.data.iter().chain(&self.paths).try_for_each(|path| session.register_folder(path))?;
        Ok(session)
    }

    /// Each `-c` and `-f`, in the order given.
    fn inputs(&self, matches: &ArgMatches) -> Vec<Input<'_>> {
        let places = |name| matches.indices_of(name).into_iter().flatten();
        let commands = places("command").zip(self.command.iter().map(|text| Input::Command(text)));
        let mut inputs: Vec<_> = commands.chain(places("file").zip(self.file.iter().map(Input::File))).collect();
        inputs.sort_by_key(|&(place, _)| place);
        inputs.into_iter().map(|(_, input)| input).collect()
    }
}
