//! The rows that a table shows, and their text.

use std::collections::VecDeque;
use std::io;

use arrow::array::{Array, ArrayRef, AsArray};
use jiff::tz::TimeZone;

use crate::api::Batches;
use crate::error::Result;
use crate::functions::text::{Style, check_printed, printer};
use crate::types::{Field, Type};
use crate::vector::Batch;

/// The first and last rows of a result, which may be all of them.
pub struct Grid {
    pub fields: Vec<Field>,
    pub total_rows: u64,
    pub shown_rows: u64,
    /// Runs of rows, each with the position of its first row in the result.
    runs: Vec<Run>,
    zone: TimeZone,
}

struct Run {
    start: u64,
    rows: usize,
    arrays: Vec<ArrayRef>,
}

#[derive(Clone, Default)]
pub struct Cell {
    /// Safe for a terminal, and on one line.
    pub text: String,
    pub is_null: bool,
}

impl Grid {
    pub fn gather(mut batches: Batches, max_rows: Option<usize>, zone: &TimeZone) -> Result<Grid> {
        let (mut head_room, tail_room) = max_rows.map_or((usize::MAX, 0), |most| (most.div_ceil(2), most / 2));
        let (mut head, mut tail) = (Vec::new(), VecDeque::<(u64, Batch)>::new());
        let (mut total_rows, mut tail_rows) = (0, 0);
        while let Some(batch) = batches.next_batch().transpose()? {
            let first = batch.rows.min(head_room);
            let last = (batch.rows - first).min(tail_room);
            head.extend((first > 0).then(|| (total_rows, batch.slice(0, first))));
            head_room -= first;
            total_rows += batch.rows as u64;
            tail.extend((last > 0).then(|| (total_rows - last as u64, batch.slice(batch.rows - last, last))));
            tail_rows += last;
            while tail_rows > tail_room
                && let Some((start, oldest)) = tail.pop_front()
            {
                let dropped = oldest.rows.min(tail_rows - tail_room);
                tail_rows -= dropped;
                if dropped < oldest.rows {
                    tail.push_front((start + dropped as u64, oldest.slice(dropped, oldest.rows - dropped)));
                }
            }
        }
        let run = |(start, batch): (u64, Batch)| Ok(Run { start, rows: batch.rows, arrays: batch.to_arrays()? });
        let runs: Vec<Run> = head.into_iter().chain(tail).map(run).collect::<Result<_>>()?;
        let shown_rows = runs.iter().map(|run| run.rows as u64).sum();
        Ok(Grid { fields: batches.fields().to_vec(), total_rows, shown_rows, runs, zone: zone.clone() })
    }

    /// Forgets all but the first rows of a grid that shows all, and says whether there were others.
    pub fn truncate(&mut self, rows: usize) -> bool {
        let had_more = self.total_rows > rows as u64;
        self.runs.iter_mut().for_each(|run| run.rows = run.rows.min(rows.saturating_sub(run.start as usize)));
        self.total_rows = self.total_rows.min(rows as u64);
        self.shown_rows = self.total_rows;
        had_more
    }

    /// Visits each row that is shown, with its position in the result.
    pub fn for_each_row(&self, mut visit: impl FnMut(u64, &[Cell]) -> io::Result<()>) -> io::Result<()> {
        let mut cells = vec![Cell::default(); self.fields.len()];
        for run in &self.runs {
            let columns = run.arrays.iter().zip(&self.fields);
            let printers: Vec<_> =
                columns.map(|(array, field)| (array.logical_nulls(), self.printer(array, &field.ty))).collect();
            for row in 0..run.rows {
                for ((cell, (nulls, print)), field) in cells.iter_mut().zip(&printers).zip(&self.fields) {
                    cell.is_null = nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
                    cell.text.clear();
                    if cell.is_null {
                        cell.text.push_str("NULL")
                    } else {
                        print(row, &mut cell.text)
                    }
                    check_printed(&field.ty, cell.text.len()).map_err(io::Error::other)?;
                    if cell.text.contains(is_unsafe) {
                        cell.text = escaped(&cell.text);
                    }
                }
                visit(run.start + row as u64, &cells)?;
            }
        }
        Ok(())
    }

    /// The values of the first column, if it holds strings, as they are.
    pub fn strings(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().filter_map(|run| run.arrays.first()?.as_string_view_opt()).flatten().flatten()
    }

    fn printer<'a>(&'a self, array: &'a ArrayRef, ty: &'a Type) -> crate::functions::text::Printer<'a> {
        match ty {
            Type::Binary => {
                Box::new(|row, out| out.extend(array.as_binary_view().value(row).escape_ascii().map(char::from)))
            }
            _ => printer(array, ty, Style::Cast, &self.zone),
        }
    }
}

/// Whether a character could move the cursor, or reorder the text around it.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

pub fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe(character) { out.extend(character.escape_default()) } else { out.push(character) }
    }
    out
}
