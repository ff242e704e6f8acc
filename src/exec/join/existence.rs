//! Which probe rows have a match among build rows that neither fit in memory nor can be cut by key.

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;

use super::table::JoinTable;
use super::{Matcher, OPERATOR};
use crate::error::Result;
use crate::exec::held::{blocks, together};
use crate::exec::piece::Piece;
use crate::exec::{Context, working_bytes};
use crate::runtime::Reservation;
use crate::vector::{gather, set_rows};

/// Once no more than one row in so many of a piece lacks a match, those rows stay in memory.
const FEW_ROWS: usize = 8;

/// A mask for each piece of `probe`. It searches a block of `build` at a time, for the rows that have no match yet.
pub fn search_blocks(matcher: &Matcher, build: &[Piece], probe: &[Piece], cx: &Context) -> Result<Vec<BooleanBuffer>> {
    let mut searches: Vec<Search> = probe.iter().map(Search::new).collect();
    for block in blocks(build, working_bytes(cx.config.threads)) {
        let open: Vec<&mut Search> = searches.iter_mut().filter(|search| search.rows.rows > 0).collect();
        if open.is_empty() {
            break;
        }
        let (rows, _memory) = together(build[block].to_vec(), std::iter::empty(), OPERATOR, cx)?;
        let table = matcher.table(rows.clone(), matcher.build_keys(&rows)?, cx)?;
        cx.map(open.iter().map(|search| search.rows.rows).sum(), open, |search| search.go_on(matcher, &table, cx))?;
    }
    Ok(searches.into_iter().map(|mut search| search.matched.finish()).collect())
}

struct Search {
    matched: BooleanBufferBuilder,
    /// The piece, or just those rows that lacked a match when they became few, with their places in it.
    rows: Piece,
    places: Option<Vec<u32>>,
    memory: Reservation,
}

impl Search {
    fn new(piece: &Piece) -> Search {
        let mut matched = BooleanBufferBuilder::new(piece.rows);
        matched.append_n(piece.rows, false);
        Search { matched, rows: piece.clone(), places: None, memory: Reservation::new(OPERATOR) }
    }

    fn go_on(&mut self, matcher: &Matcher, table: &JoinTable, cx: &Context) -> Result<()> {
        let rows = self.rows.clone().load()?;
        let place = |row: usize| self.places.as_ref().map_or(row, |places| places[row] as usize);
        matcher.clone().exists(table, &rows, cx)?.set_indices().for_each(|row| self.matched.set_bit(place(row), true));
        let left = set_rows(&BooleanBuffer::collect_bool(rows.rows, |row| !self.matched.get_bit(place(row))));
        let bytes = self.rows.bytes / rows.rows * left.len();
        if left.is_empty() || (left.len() * FEW_ROWS <= rows.rows && self.memory.try_grow(bytes)) {
            self.rows = rows.take(&left)?.compacted().into();
            self.places = Some(self.places.as_ref().map_or_else(|| left.clone(), |places| gather(places, &left)));
        }
        Ok(())
    }
}
