//! What spreadsheets leave below a table.

use super::dialect::Dialect;
use super::grid::Grid;
use super::spelling::is_typed;
use crate::formats::records::{Block, Fault, excerpt};

/// Drops two or more rows of bare separators from the end of the last block, if the first column is filled above them.
pub fn drop_blank_rows(grid: &mut Grid, block: &Block, dialect: &Dialect) {
    let is_bare = |row: &usize| {
        let (start, end) = grid.origin(*row);
        block.text.as_bytes()[start..end].trim_ascii_end().iter().all(|byte| dialect.separator == [*byte])
    };
    let filled = grid.rows - (0..grid.rows).rev().take_while(is_bare).count();
    let text = grid.rewritten.as_deref().unwrap_or(block.padded());
    let has_keys = || grid.column(text, 0).take(filled).all(|(start, end)| start < end);
    if filled > 0 && filled + 1 < grid.rows && block.text.ends_with('\n') && has_keys() {
        grid.rows = filled;
    }
}

/// The fault of a last row that is labelled as the total and is not shaped like the row above: it would turn numbers
/// into text, and be counted twice in every sum.
pub fn row_of_totals(grid: &Grid, block: &Block) -> Option<Fault> {
    let (text, above) = (grid.rewritten.as_deref().unwrap_or(block.padded()), grid.rows.checked_sub(2)?);
    let last_two = |column: usize| {
        let mut cells = grid.column(text, column).skip(above);
        let mut next = || cells.next().and_then(|(start, end)| str::from_utf8(&text[start..end]).ok());
        [next(), next()].map(|cell| cell.unwrap_or_default().trim_matches(['"', ' ', ':']))
    };
    let [key, label] = last_two(0);
    ["total", "totals", "grand total", "sum"].iter().find(|word| word.eq_ignore_ascii_case(label))?;
    let cells: Vec<[&str; 2]> = (1..grid.width).map(last_two).collect();
    let has_sums = cells.iter().any(|[_, cell]| !cell.is_empty());
    let has_words = cells.iter().any(|[_, cell]| !cell.is_empty() && !is_typed(cell));
    let lacks_words = cells.iter().any(|[above, cell]| cell.is_empty() && !above.is_empty() && !is_typed(above));
    (has_sums && !has_words && (is_typed(key) || lacks_words)).then(|| {
        let (start, end) = grid.origin(above + 1);
        let advice = "the option `mode` DROPMALFORMED leaves it out, and `header` true reads it as any other row";
        Fault::malformed(start, format!("`{}` is a row of totals; {advice}", excerpt(&block.text[start..end])))
    })
}
