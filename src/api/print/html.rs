//! Rows as HTML, for notebooks and web pages.

use std::io::{self, Write};

use super::grid::{Grid, escaped};

pub fn table(grid: &Grid, header: bool, out: &mut dyn Write) -> io::Result<()> {
    let alignment = |column: usize| if grid.fields[column].ty.is_numeric() { "right" } else { "left" };
    writeln!(out, "<table>")?;
    if header {
        write!(out, "<tr>")?;
        for (column, field) in grid.fields.iter().enumerate() {
            let [name, ty] = [&field.name, &field.ty.to_string()].map(|text| inert(&escaped(text)));
            write!(out, "<th style=\"text-align:{}\">{name}<br><small>{ty}</small></th>", alignment(column))?;
        }
        writeln!(out, "</tr>")?;
    }
    grid.for_each_row(|_, cells| {
        write!(out, "<tr>")?;
        for (column, cell) in cells.iter().enumerate() {
            let text = if cell.is_null { "<i>NULL</i>".to_owned() } else { inert(&cell.text) };
            write!(out, "<td style=\"text-align:{}\">{text}</td>", alignment(column))?;
        }
        writeln!(out, "</tr>")
    })?;
    writeln!(out, "</table>")
}

/// A result that people read, such as a plan.
pub fn text(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    grid.strings().try_for_each(|text| writeln!(out, "<pre>{}</pre>", inert(text)))
}

fn inert(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
