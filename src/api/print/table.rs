//! Drawing rows for people: in a frame, one value to a line, or as Markdown.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::grid::{Cell, Grid, escaped};
use super::{Format, Printer, html};

/// A column is cut no narrower than this while another could be left out instead.
const NARROWEST: usize = 20;
/// The bar and the two spaces that each column adds to a line.
const MARGINS: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Ink {
    Plain,
    Bold,
    Faint,
}

/// A place in each line: for a column, or for the mark that stands for those left out.
struct Slot {
    column: Option<usize>,
    width: usize,
}

impl Printer {
    pub(super) fn draw(&self, grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
        match self.format {
            Format::Vertical => self.vertical(grid, out),
            Format::Markdown => markdown(grid, out),
            Format::Html => html::table(grid, self.header, out),
            _ => self.framed(grid, out),
        }
    }

    fn framed(&self, grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
        let names: Vec<String> = grid.fields.iter().map(|field| escaped(&field.name)).collect();
        let types: Vec<String> = grid.fields.iter().map(|field| escaped(&field.ty.to_string())).collect();
        // The type of a struct may be far longer than its values.
        let heading =
            |(name, ty): (&String, &String)| if self.header { name.width().max(ty.width().min(NARROWEST)) } else { 1 };
        let mut widths: Vec<usize> = names.iter().zip(&types).map(heading).collect();
        grid.for_each_row(|_, cells| {
            widths.iter_mut().zip(cells).for_each(|(width, cell)| *width = cell.text.width().max(*width));
            Ok(())
        })?;
        let slots = fit(&widths, self.width.unwrap_or(usize::MAX));

        let rule = |[left, middle, right]: [&str; 3], out: &mut dyn Write| {
            let spans: Vec<String> = slots.iter().map(|slot| "─".repeat(slot.width + 2)).collect();
            writeln!(out, "{}", self.inked(&format!("{left}{}{right}", spans.join(middle)), Ink::Faint))
        };
        let bar = self.inked("│", Ink::Faint);
        let line = |cells: &[Cell], ink: Ink, out: &mut dyn Write| {
            for &Slot { column, width } in &slots {
                let (text, ink) = match column.map(|column| &cells[column]) {
                    Some(cell) => (cell.text.as_str(), if cell.is_null { Ink::Faint } else { ink }),
                    None => ("…", Ink::Faint),
                };
                let text = shortened(text, width);
                let padding = width.saturating_sub(text.width());
                let before = if column.is_some_and(|column| grid.fields[column].ty.is_numeric()) { padding } else { 0 };
                write!(out, "{bar} {}{}{} ", " ".repeat(before), self.inked(&text, ink), " ".repeat(padding - before))?;
            }
            writeln!(out, "{bar}")
        };

        rule(["┌", "┬", "┐"], out)?;
        if self.header {
            line(&labels(names), Ink::Bold, out)?;
            line(&labels(types), Ink::Faint, out)?;
        }
        if self.header && grid.shown_rows > 0 {
            rule(["├", "┼", "┤"], out)?;
        }
        let mut expected = 0;
        grid.for_each_row(|position, cells| {
            if std::mem::replace(&mut expected, position + 1) != position {
                line(&labels(vec!["⋮".to_owned(); cells.len()]), Ink::Faint, out)?;
            }
            line(cells, Ink::Plain, out)
        })?;
        rule(["└", "┴", "┘"], out)?;
        self.omissions(grid, slots.iter().filter(|slot| slot.column.is_some()).count(), out)
    }

    fn vertical(&self, grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
        let names: Vec<String> = grid.fields.iter().map(|field| escaped(&field.name)).collect();
        let width = names.iter().map(|name| name.width()).max().unwrap_or(0);
        grid.for_each_row(|position, cells| {
            writeln!(out, "{}", self.inked(&format!("── row {} ──", position + 1), Ink::Faint))?;
            names.iter().zip(cells).try_for_each(|(name, cell)| {
                let value = self.inked(&cell.text, if cell.is_null { Ink::Faint } else { Ink::Plain });
                writeln!(out, "{}{}  {value}", " ".repeat(width - name.width()), self.inked(name, Ink::Bold))
            })
        })?;
        self.omissions(grid, grid.fields.len(), out)
    }

    /// Says how much is shown, unless all is.
    fn omissions(&self, grid: &Grid, columns: usize, out: &mut dyn Write) -> io::Result<()> {
        let parts = [(grid.shown_rows, grid.total_rows, "rows"), (columns as u64, grid.fields.len() as u64, "columns")];
        let parts = parts.iter().filter(|(shown, total, _)| shown < total);
        let parts: Vec<String> = parts.map(|(shown, total, what)| format!("{shown} of {total} {what}")).collect();
        if parts.is_empty() {
            return Ok(());
        }
        writeln!(out, "{}", self.inked(&format!("showing {}", parts.join(", ")), Ink::Faint))
    }

    fn inked<'a>(&self, text: &'a str, ink: Ink) -> Cow<'a, str> {
        match ink {
            Ink::Bold if self.color => format!("\x1b[1m{text}\x1b[0m").into(),
            Ink::Faint if self.color => format!("\x1b[2m{text}\x1b[0m").into(),
            _ => text.into(),
        }
    }
}

fn labels(texts: Vec<String>) -> Vec<Cell> {
    texts.into_iter().map(|text| Cell { text, is_null: false }).collect()
}

fn markdown(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    let mut line = |cells: &mut dyn Iterator<Item = &str>| {
        for cell in cells {
            write!(out, "| {} ", cell.replace('|', "\\|"))?;
        }
        writeln!(out, "|")
    };
    let names: Vec<String> = grid.fields.iter().map(|field| escaped(&field.name)).collect();
    line(&mut names.iter().map(String::as_str))?;
    line(&mut grid.fields.iter().map(|field| if field.ty.is_numeric() { "--:" } else { "---" }))?;
    grid.for_each_row(|_, cells| line(&mut cells.iter().map(|cell| cell.text.as_str())))
}

/// Chooses columns from both ends for as long as they fit when cut short, and then cuts as little as it must.
fn fit(widths: &[usize], room: usize) -> Vec<Slot> {
    let length = |slots: &[Slot], cap: usize| 1 + slots.iter().map(|slot| slot.width.min(cap) + MARGINS).sum::<usize>();
    let keeping = |count: usize| -> Vec<Slot> {
        let (first, last) = (0..count.div_ceil(2), widths.len() - count / 2..widths.len());
        let columns = first.map(Some).chain((count < widths.len()).then_some(None)).chain(last.map(Some));
        columns.map(|column| Slot { column, width: column.map_or(1, |column| widths[column]) }).collect()
    };
    let counts = (1..=widths.len().min(room / MARGINS)).rev();
    let mut slots = counts
        .map(keeping)
        .find(|slots| length(slots, NARROWEST) <= room)
        .unwrap_or_else(|| keeping(widths.len().min(1)));
    let widest = widths.iter().copied().max().unwrap_or(1).min(room);
    let cap = (1..=widest).rev().find(|&cap| length(&slots, cap) <= room).unwrap_or(1);
    slots.iter_mut().for_each(|slot| slot.width = slot.width.min(cap));
    slots
}

fn shortened(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 0;
    let fitting = text.chars().take_while(|character| {
        used += character.width().unwrap_or(0);
        used < width
    });
    fitting.chain(['…']).collect::<String>().into()
}
