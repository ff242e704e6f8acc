//! What the first lines of a file tell: its separator, its header, and the title above that.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use memchr::memmem;

use super::dialect::{Dialect, Quotes};
use super::heading::{starts_with_units, title_rows};
use super::spelling::{is_null_word, is_typed};
use crate::formats::records::{Fault, line_end, whole_lines};

const ROWS_EXAMINED: usize = 100;
/// Of separators that fit equally well, the one that is rarest in values comes first. Hive's is the byte 1.
const SEPARATORS: [u8; 5] = [1, b'\t', b';', b'|', b','];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layout {
    pub dialect: Dialect,
    /// One for each field of a row; none for a file without rows.
    pub names: Vec<String>,
    pub has_header: bool,
    /// Rows end in a separator, which leaves a last field that has no name and may have no values.
    pub has_spare: bool,
    /// Those of a second row of the header, if it has one.
    pub units: Vec<String>,
    /// Whether the file has a title or Windows line ends, as spreadsheets save them and query engines do not.
    pub is_sheet: bool,
}

/// What the options fix in advance.
#[derive(Debug)]
pub struct Given {
    /// With the separator to use if no other is found.
    pub dialect: Dialect,
    pub has_separator: bool,
    pub has_escape: bool,
    pub has_trims: bool,
    pub header: Option<bool>,
    pub skip_rows: Option<usize>,
    /// Those of a declared schema.
    pub names: Option<Vec<String>>,
    /// Whether a header must agree with them.
    pub checks_names: bool,
}

pub struct Row {
    pub cells: Vec<String>,
    start: usize,
    end: usize,
    is_regular: bool,
    pub follows_blank: bool,
}

impl Row {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// The first rows, as one dialect reads them.
struct Reading {
    dialect: Dialect,
    /// Without the title.
    rows: Vec<Row>,
    width: usize,
}

impl Layout {
    /// `preamble` is the text before the first row of values.
    pub fn describe(&self, preamble: &[u8]) -> String {
        let lines = String::from_utf8_lossy(preamble).replace("\r\n", "\n").matches(['\n', '\r']).count();
        let header = if self.has_header { "a header" } else { "no header" };
        let separator = self.dialect.separator.escape_ascii();
        let escape = self.dialect.escape.map_or(String::new(), |escape| format!(", escape '{}'", char::from(escape)));
        format!("file: separator '{separator}', {header}, values from line {}{escape}", lines + 1)
    }

    /// Also gives the number of bytes before the first row of values. `sibling` is that of the table's first file.
    pub fn detect(
        head: &[u8],
        is_whole: bool,
        given: &Given,
        sibling: Option<&Layout>,
    ) -> Result<(Layout, usize), Fault> {
        let head = if is_whole { head } else { &head[..whole_lines(head)] };
        if head.is_empty() && !is_whole {
            return Err(Fault::malformed(0, "the first line is longer than the 256 KB that a CSV header may take"));
        }
        if head[..line_end(head, 0)].contains(&0) && !given.dialect.separator.contains(&0) {
            return Err(Fault::malformed(0, "this is binary data, or text that needs the option `encoding`"));
        }
        let next_line = |at| {
            let end = line_end(head, at);
            (end + 1 + usize::from(head[end..].starts_with(b"\r\n"))).min(head.len())
        };
        let mut start = (0..given.skip_rows.unwrap_or(0).min(head.len())).fold(0, |at, _| next_line(at));
        if start == head.len() && !is_whole {
            return Err(Fault::malformed(0, "`skipRows` can pass at most 256 KB"));
        }
        let mut dialect = given.dialect.clone();
        let mut has_separator = given.has_separator;
        // Excel's hint.
        if let [b's', b'e', b'p', b'=', separator @ ..=127] = head[start..line_end(head, start)] {
            start = next_line(start);
            if !std::mem::replace(&mut has_separator, true) {
                dialect.separator = vec![separator];
            }
        }
        let read = |dialect: Dialect| Reading::new(head, start, is_whole, dialect, given);
        let candidates = SEPARATORS.into_iter().filter(|byte| !has_separator && head[start..].contains(byte));
        let readings = candidates.map(|separator| read(Dialect { separator: vec![separator], ..dialect.clone() }));
        let best = readings.filter(Reading::is_table).min_by_key(|reading| Reverse(reading.merit()));
        let reading = best.unwrap_or_else(|| read(dialect));
        let Some(first) = reading.rows.first() else {
            let (names, units, has_header, has_spare, is_sheet) = Default::default();
            let layout = Layout { dialect: reading.dialect, names, has_header, has_spare, units, is_sheet };
            return if is_whole {
                Ok((layout, head.len()))
            } else {
                Err(Fault::malformed(0, "no row ends within 256 KB"))
            };
        };
        if let Err(error) = str::from_utf8(&head[first.start..first.end]) {
            return Err(Fault::not_utf8(first.start + error.valid_up_to()));
        }
        let has_header = has_header(&reading.rows, given, sibling)?;
        let has_units = has_header && given.header.is_none() && starts_with_units(&reading.rows[1..]);
        let heading = usize::from(has_header) + usize::from(has_units);
        let preamble = if has_header { next_line(reading.rows[heading - 1].end) } else { first.start };
        let mut names = match &given.names {
            Some(names) => names.clone(),
            None if has_header => first.cells.clone(),
            // A large file that was split in parts has its header in the first.
            None if let Some(sibling) = sibling.filter(|sibling| sibling.has_header) => sibling.names.clone(),
            None => vec![String::new(); first.cells.len()],
        };
        let values = &reading.rows[heading..];
        let ends_in_separator = |row: &Row| row.cells.len() == names.len() + 1 && row.cells[names.len()].is_empty();
        if values.first().is_some_and(ends_in_separator) && values.iter().all(ends_in_separator) {
            names.push(String::new());
        }
        let has_spare = names.len() > 1 && names.last().is_some_and(String::is_empty);
        let has_spare =
            has_spare && values.iter().all(|row| row.cells.get(names.len() - 1).is_none_or(String::is_empty));
        let units = if has_units { reading.rows[1].cells.clone() } else { Vec::new() };
        let is_sheet = first.start > start || head[..preamble].ends_with(b"\r\n");
        let layout =
            Layout { dialect: reading.dialect, names: distinct(names), has_header, has_spare, units, is_sheet };
        Ok((layout, preamble))
    }
}

impl Reading {
    fn new(head: &[u8], start: usize, is_whole: bool, mut dialect: Dialect, given: &Given) -> Reading {
        let mut rows = read_rows(head, start, is_whole, &dialect);
        let irregular = |rows: &[Row]| rows.iter().filter(|row| !row.is_regular).count();
        if !given.has_escape && irregular(&rows) > 0 {
            let escaped = read_rows(head, start, is_whole, &dialect.with_backslash());
            if irregular(&escaped) == 0 {
                (dialect, rows) = (dialect.with_backslash(), escaped);
            }
        }
        let widths = rows.iter().map(|row| row.cells.len());
        let width = widths.clone().max_by_key(|&width| (widths.clone().filter(|&other| other == width).count(), width));
        let is_spaced = |row: &Row| has_spaces_after_separators(&head[row.start..row.end], &dialect);
        let spaced = [&dialect.separator[..], b" "].concat();
        let has_space = |row: &Row| {
            let mut unquoted = head[row.start..row.end].split(|&byte| Some(byte) == dialect.quote).step_by(2);
            unquoted.any(|text| memmem::find(text, &spaced).is_some())
        };
        let first_split = rows.iter().find(|row| row.cells.len() > 1);
        if !given.has_trims
            && !dialect.trims[0]
            && first_split.is_some_and(|row| is_spaced(row) && has_space(row))
            && rows.last().is_some_and(is_spaced)
        {
            dialect.trims = [true; 2];
            return Reading::new(head, start, is_whole, dialect, given);
        }
        let width = width.unwrap_or(0);
        if given.skip_rows.is_none() && given.header != Some(false) && given.names.is_none() {
            rows.drain(..title_rows(&rows, width));
        }
        Reading { dialect, rows, width }
    }

    /// Whether the separator parts the first row, and not just some values.
    fn is_table(&self) -> bool {
        self.width > 1 && self.rows.first().is_some_and(|first| first.cells.len() > 1)
    }

    /// In thousandths, the share of rows that are as wide as the first; and whether it leaves any numbers or dates.
    fn merit(&self) -> (usize, bool) {
        let fits = |row: &&Row| row.is_regular && row.cells.len() == self.width;
        let has_typed = self.rows.iter().take(10).flat_map(|row| &row.cells).any(|cell| is_typed(cell));
        // Any text with a decimal comma has one, once it is cut there.
        let is_cut = self.dialect.separator == b","
            && self.rows.iter().flat_map(|row| &row.cells).any(|cell| cell.contains([';', '\t']));
        (1000 * self.rows.iter().filter(fits).count() / self.rows.len(), has_typed && !is_cut)
    }
}

/// Whether a space follows each separator, except before a quote or at the end.
fn has_spaces_after_separators(line: &[u8], dialect: &Dialect) -> bool {
    let is_spaced = |text: &[u8]| {
        let next = |at: usize| text.get(at + dialect.separator.len());
        memmem::find_iter(text, &dialect.separator).filter_map(next).all(|&next| next == b' ')
    };
    line.split(|&byte| Some(byte) == dialect.quote).step_by(2).all(is_spaced)
}

fn read_rows(head: &[u8], mut at: usize, is_whole: bool, dialect: &Dialect) -> Vec<Row> {
    let (mut rows, mut fields, mut value) = (Vec::new(), Vec::new(), Vec::new());
    while let start = dialect.skip_blank_lines(head, at)
        && start < head.len()
        && rows.len() < ROWS_EXAMINED
    {
        let ending = dialect.record(head, start, &mut fields);
        if ending.quotes == Quotes::Open && !is_whole && !rows.is_empty() {
            break;
        }
        let cell = |&field| {
            value.clear();
            dialect.write_value(head, field, &mut value);
            String::from_utf8_lossy(&value).trim().to_string()
        };
        let follows_blank = !matches!(head[at..start], [] | [_] | [b'\r', b'\n']);
        let is_regular = ending.quotes == Quotes::Regular;
        rows.push(Row { cells: fields.iter().map(cell).collect(), start, end: ending.end, is_regular, follows_blank });
        at = ending.end;
    }
    rows
}

/// Whether a column holds only numbers, dates or the like below the first row, and at least one.
pub fn is_typed_below(rows: &[Row], column: usize) -> bool {
    let cells = rows[1..].iter().filter_map(|row| row.cells.get(column));
    let mut values = cells.filter(|cell| !cell.is_empty() && !is_null_word(cell)).peekable();
    values.peek().is_some() && values.all(|cell| is_typed(cell))
}

/// Whether a word stands above a column of numbers, dates or the like.
pub fn has_proven_header(rows: &[Row]) -> bool {
    let is_word = |cell: &str| !cell.is_empty() && !is_null_word(cell) && !is_typed(cell);
    rows[0].cells.iter().enumerate().any(|(column, cell)| is_word(cell) && is_typed_below(rows, column))
}

fn has_header(rows: &[Row], given: &Given, sibling: Option<&Layout>) -> Result<bool, Fault> {
    let cells = &rows[0].cells;
    let refuse = |cause: &str| Err(Fault::malformed(rows[0].start, cause));
    let are_cells = |names: &[String]| names.iter().zip(cells).all(|(name, cell)| name.eq_ignore_ascii_case(cell));
    let is_known = |cell: &String| sibling.iter().flat_map(|it| &it.names).any(|name| name.eq_ignore_ascii_case(cell));
    match (given.header, &given.names) {
        (Some(true), Some(names)) if given.checks_names && !are_cells(names) => {
            refuse("the header does not agree with the schema, and `enforceSchema` is false")
        }
        (Some(header), _) => Ok(header),
        (None, Some(names)) => Ok(are_cells(names)),
        (None, None) if cells.iter().any(is_known) => Ok(true),
        (None, None) if !starts_with_header(rows) => Ok(false),
        (None, None) if sibling.is_none() || has_proven_header(rows) => Ok(true),
        (None, None) => refuse("the first row has none of the first file's names; say with `header` if it is a header"),
    }
}

fn starts_with_header(rows: &[Row]) -> bool {
    let typed: Vec<&String> = rows[0].cells.iter().filter(|cell| is_typed(cell)).collect();
    let year = |cell: &&String| cell.parse::<i32>().ok().filter(|year| (1800..2200).contains(year));
    let years: Option<Vec<i32>> = typed.iter().map(year).collect();
    let steps = |years: &[i32]| years.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>();
    let is_series = years.is_some_and(|years| years.len() > 1 && steps(&years).iter().all(|step| step.abs() == 1));
    let has_years_below = rows.get(1).is_some_and(|next| next.cells.iter().filter_map(|cell| year(&cell)).count() > 1);
    // Dates that name the columns of a wide table stand above plain numbers.
    let is_date = |cell: &str| is_typed(cell) && cell.len() >= 8 && cell[1..].contains(['-', '/']);
    let names_numbers = |(column, cell): (usize, &String)| {
        let is_number = |row: &Row| row.cells.get(column).is_some_and(|below| below.parse::<f64>().is_ok());
        is_date(cell) && rows.get(1).is_some_and(is_number) && cell.parse::<f64>().is_err()
    };
    typed.is_empty()
        || has_proven_header(rows)
        || (is_series && !has_years_below)
        || rows[0].cells.iter().enumerate().any(names_numbers)
}

/// Names blank columns by their position, and adds the position to names that repeat, as Spark does.
fn distinct(names: Vec<String>) -> Vec<String> {
    let mut counts = hashbrown::HashMap::<String, usize>::new();
    names.iter().for_each(|name| *counts.entry(name.to_lowercase()).or_default() += 1);
    let rename = |(position, name): (usize, String)| {
        if !name.is_empty() && counts[&name.to_lowercase()] == 1 {
            return name;
        }
        let mut name = format!("{}{position}", if name.is_empty() { "_c" } else { &name });
        while counts.insert(name.to_lowercase(), 1).is_some() {
            name.push('_');
        }
        name
    };
    names.into_iter().enumerate().map(rename).collect()
}
