//! The shell's own commands, which start with a dot.

use std::fmt::Write;
use std::fs::File;
use std::path::PathBuf;

use clap::ValueEnum;

use super::Shell;
use crate::arrow::array::AsArray;
use crate::cli::output::{self, fitted};
use crate::cli::{plot, report};
use crate::{Error, Format, Result, Session};

/// Each command's name, arguments and meaning.
pub const COMMANDS: &[(&str, &str, &str)] = &[
    ("help", "", "List these commands"),
    ("tables", "", "List the tables and views"),
    ("schema", "[TABLE]", "List the columns of a table or a file, or of all tables"),
    ("read", "FILE", "Run the statements in a file"),
    ("mode", "[FORMAT]", "Print rows as table, vertical, markdown, html, csv, tsv or json"),
    ("output", "[FILE]", "Write results to a file, or show them again"),
    ("headers", "on|off", "Start a table, CSV or TSV with the names of its columns"),
    ("maxrows", "N|all", "Show at most so many rows of a table: the first and the last"),
    ("timer", "on|off", "Say how long each statement took"),
    ("pager", "on|off", "Send results to $PAGER, or to less"),
    ("plot", "[bar|line|scatter] [X Y] [FILE.svg]", "Draw two columns of the last query"),
    ("quit", "", "Leave, as Ctrl-D does"),
];

/// The name of the command that `input` is, and the text after it.
pub fn parse(input: &str) -> Option<(&str, &str)> {
    let input = input.trim().trim_end_matches(';');
    let command = input.strip_prefix('.').or(["quit", "exit", "help"].contains(&input).then_some(input))?;
    let (name, argument) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    Some((name, argument.trim()))
}

/// The file that a command names, perhaps in quotes or from `~/`.
pub fn path_in(argument: &str) -> PathBuf {
    let path = argument.trim_matches(['\'', '"']);
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

impl Shell {
    pub fn command(&mut self, name: &str, argument: &str) -> Result<()> {
        let switch = [("on", true), ("off", false)].into_iter().find(|(word, _)| *word == argument).map(|(_, on)| on);
        match (name, argument) {
            ("help", _) => output::say(&help())?,
            ("tables", "") => self.show("SHOW TABLES")?,
            ("schema", "") => {
                for table in table_names(&self.session)? {
                    output::say(&format!("{table}\n"))?;
                    self.command("schema", &table).unwrap_or_else(|error| report::plain(&error));
                }
            }
            ("schema", table) => self.show(&format!("DESCRIBE TABLE {table}"))?,
            ("mode", "") => output::say(&format!("{:?}\n", self.printer.format).to_lowercase())?,
            ("mode", mode) => {
                let format = Format::from_str(mode, true).ok().filter(|format| *format != Format::Arrow);
                self.printer.format = format.ok_or_else(|| usage(name))?;
            }
            ("output", "" | "stdout") => self.output = None,
            ("output", path) => {
                let failed = |cause| Error::new("CANNOT_WRITE_OUTPUT", format!("cannot write {path}: {cause}"));
                self.output = Some(File::create(path_in(path)).map_err(failed)?);
            }
            ("maxrows", "all") => self.printer.max_rows = None,
            ("maxrows", rows) => self.printer.max_rows = Some(rows.parse().map_err(|_| usage(name))?),
            ("headers", _) => self.printer.header = switch.ok_or_else(|| usage(name))?,
            ("timer", _) => self.timer = switch.ok_or_else(|| usage(name))?,
            ("pager", _) => self.pager = switch.ok_or_else(|| usage(name))?,
            ("plot", _) => {
                let nothing = || Error::new("INVALID_SHELL_COMMAND", "there is nothing to plot: run a query first");
                plot::plot(self.last.as_ref().ok_or_else(nothing)?, argument)?;
            }
            _ => return Err(usage(name)),
        }
        Ok(())
    }

    /// Prints all the rows of a statement.
    fn show(&self, sql: &str) -> Result<()> {
        let mut printer = fitted(&self.printer);
        printer.max_rows = None;
        output::print(&printer, &self.session.sql(sql)?, &mut std::io::stdout()).map(drop)
    }
}

fn help() -> String {
    let mut text = String::new();
    for (name, arguments, meaning) in COMMANDS {
        _ = writeln!(text, "{:<44}{meaning}", format!(".{name} {arguments}"));
    }
    text + "\nTab completes. Ctrl-C cancels. Ctrl-R searches the history.\n\
        Try SELECT * FROM 'file.csv', SUMMARIZE 'file.csv', SHOW FUNCTIONS or EXPLAIN EXTENDED.\n"
}

fn usage(name: &str) -> Error {
    let message = match COMMANDS.iter().find(|(known, ..)| *known == name) {
        Some((_, arguments, meaning)) => format!("write .{name} {arguments} ({})", meaning.to_lowercase()),
        None => format!("there is no command .{name}; .help lists them"),
    };
    Error::new("INVALID_SHELL_COMMAND", message)
}

pub fn mode_names() -> Vec<String> {
    let textual = Format::value_variants().iter().filter(|format| **format != Format::Arrow);
    textual.filter_map(|format| Some(format.to_possible_value()?.get_name().to_owned())).collect()
}

/// The names of the tables and views in reach, as SQL spells them.
pub fn table_names(session: &Session) -> Result<Vec<String>> {
    Ok(strings(session, "SHOW TABLES", 1)?.iter().map(|name| quoted(name)).collect())
}

/// The values in one column of a statement's result.
pub fn strings(session: &Session, sql: &str, column: usize) -> Result<Vec<String>> {
    let batches = session.sql(sql)?.collect()?;
    Ok(batches.iter().flat_map(|batch| batch.column(column).as_string_view()).flatten().map(str::to_owned).collect())
}

/// A name, in backticks if it needs them.
pub fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_plain { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}
