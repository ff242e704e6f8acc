//! What people put above a table: a title, and units below the names. A row that could be data is never taken for either.

use super::layout::{Row, has_proven_header, is_typed_below};
use super::spelling::{is_null_word, is_typed};

const MAX_TITLE_ROWS: usize = 30;

/// Symbols that may have a prefix, as in `km` and `MWh`.
const METRIC: &str = "m g s l L t Hz N Pa J W Wh V A Ah Ω ohm bar mol K bit bps eV cal lm lx Gy Sv Bq rad";
const PREFIXES: [&str; 13] = ["", "p", "n", "µ", "μ", "u", "m", "c", "d", "h", "k", "M", "G"];
/// In lower case.
const OTHER_UNITS: &str = "% ‰ ° °c °f c degc degf deg degree degrees percent pct ppm ppb ppt psu psi atm mmhg db rpm \
    bpm kb mb gb tb bytes px sec secs seconds min mins minutes hr hrs hours d day days yr years in inch ft feet yd mi miles mph \
    kph kmh kn knots meters metres lb lbs oz gal ha pcs count hp mpg utc $ € £ ¥ ₹ usd eur gbp jpy chf cny inr cad aud";

/// How many rows stand above the table. They are sparse, or a blank line parts them from a header.
pub fn title_rows(rows: &[Row], width: usize) -> usize {
    let is_sparse = |row: &Row| row.filled() * 2 <= width;
    let is_full = |row: &Row| row.cells.len() == width && !is_sparse(row);
    let Some(first @ 1..) = rows.iter().take(MAX_TITLE_ROWS).position(is_full) else { return 0 };
    let (title, table) = rows.split_at(first);
    let is_apart = table[0].follows_blank || title[first - 1].filled() == 0;
    let is_names = table[0].cells.iter().all(|cell| !is_typed(cell)) && table[0].filled() + 1 >= width;
    let is_remark = |row: &Row| row.filled() == 1 && (width > 2 || row.cells[0].starts_with('#'));
    let is_header = has_proven_header(table) || (is_names && (is_apart || title.iter().all(is_remark)));
    // Values, which a header with blank names may precede.
    let has_values =
        title[1..].iter().any(|row| row.cells.len() == width && row.cells.iter().any(|cell| is_typed(cell)));
    let names_all_but_an_index = matches!(&title[0].cells[..], [index, name] if index.is_empty() && !name.is_empty());
    let is_title = is_apart || (title.iter().all(is_sparse) && !has_values && !(width == 2 && names_all_but_an_index));
    if is_header && is_title && !(0..first).any(|start| starts_table(&title[start..])) { first } else { 0 }
}

/// Whether the rows start with a header and two rows of its values. Labels, each with its value, are narrower.
fn starts_table(rows: &[Row]) -> bool {
    let width = rows[0].filled();
    let rows = &rows[..rows.iter().take_while(|row| row.filled() == width).count()];
    width > 2 && rows.len() > 2 && has_proven_header(rows)
}

/// Whether the first row has only units above numbers, such as `kg`, and nothing above text.
pub fn starts_with_units(rows: &[Row]) -> bool {
    let [first, _, _, ..] = rows else { return false };
    let fits = |(column, cell): (usize, &String)| {
        cell.is_empty() || ((cell == "-" || is_unit(cell)) && is_typed_below(rows, column))
    };
    first.cells.iter().any(|cell| is_unit(cell))
        && first.cells.iter().enumerate().all(fits)
        && rows[1..].iter().all(|row| !row.cells[0].is_empty())
}

/// Such as `kg`, `[m/s]`, `(°C)` or `W m-2`.
fn is_unit(cell: &str) -> bool {
    let is_symbol = |part: &str| {
        let symbol = part.trim_end_matches(|last: char| last.is_numeric() || "^-".contains(last));
        let is_metric =
            |prefix: &&str| symbol.strip_prefix(prefix).is_some_and(|rest| METRIC.split(' ').any(|it| it == rest));
        symbol == "h" || PREFIXES.iter().any(is_metric) || OTHER_UNITS.split(' ').any(|it| it == symbol.to_lowercase())
    };
    !is_null_word(cell) && cell.trim_matches(['[', ']', '(', ')']).split(['/', '*', '·', ' ']).all(is_symbol)
}
