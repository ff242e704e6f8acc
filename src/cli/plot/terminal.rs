//! Charts in characters: bars of blocks, and points of braille dots.

use std::fmt::Write;

use terminal_size::{Height, Width, terminal_size};
use unicode_width::UnicodeWidthStr;

use super::{Chart, Kind, short};

const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
const BRAILLE: u32 = 0x2800;
/// The bit of each dot of a braille character, by its row and column.
const DOTS: [[u8; 2]; 4] = [[0x01, 0x08], [0x02, 0x10], [0x04, 0x20], [0x40, 0x80]];
const LONGEST_LABEL: usize = 30;

pub fn draw(chart: &Chart) -> String {
    let (Width(width), Height(height)) = terminal_size().unwrap_or((Width(80), Height(24)));
    let (width, height) = (usize::from(width).min(120), usize::from(height).saturating_sub(6).clamp(4, 24));
    if chart.kind == Kind::Bar { bars(chart, width) } else { dots(chart, width, height) }
}

fn bars(chart: &Chart, width: usize) -> String {
    let label = |label: &str| label.chars().take(LONGEST_LABEL.min(width / 3)).collect::<String>();
    let rows: Vec<_> = chart.points.iter().map(|point| (label(&point.label), short(point.y), point.y)).collect();
    let label_width = rows.iter().map(|(label, ..)| label.width()).max().unwrap_or(0);
    let value_width = rows.iter().map(|(_, value, _)| value.len()).max().unwrap_or(0);
    let room = width.saturating_sub(label_width + value_width + 3).max(1);
    let eighths = |value| (chart.up().place(value) * (room * 8) as f64).round() as usize;
    let zero = eighths(0.0) / 8 * 8;
    let mut text = format!("{} by {}\n", chart.y.name, chart.x.name);
    for (label, value, y) in &rows {
        let end = eighths(*y);
        let (start, length) =
            if *y < 0.0 { (end / 8, zero.saturating_sub(end / 8 * 8)) } else { (zero / 8, end - eighths(0.0)) };
        let (padding, indent) = (" ".repeat(label_width - label.width()), " ".repeat(start));
        _ = writeln!(
            text,
            "{padding}{label} {value:>value_width$} {indent}{}{}",
            "█".repeat(length / 8),
            EIGHTHS[length % 8]
        );
    }
    text
}

fn dots(chart: &Chart, width: usize, rows: usize) -> String {
    let (across, up) = (chart.across(), chart.up());
    let (top, bottom) = (short(up.1), short(up.0));
    let margin = top.len().max(bottom.len());
    let columns = width.saturating_sub(margin + 3).max(1);
    let mut cells = vec![vec![0; columns]; rows];
    let mut previous = None;
    for point in &chart.points {
        let x = across.place(point.x) * (columns * 2 - 1) as f64;
        let y = (1.0 - up.place(point.y)) * (rows * 4 - 1) as f64;
        let (from_x, from_y): (f64, f64) =
            previous.replace((x, y)).filter(|_| chart.kind == Kind::Line).unwrap_or((x, y));
        let steps = (x - from_x).abs().max((y - from_y).abs()).ceil().max(1.0);
        for step in 1..=steps as usize {
            let along = |from: f64, to: f64| (from + (to - from) * step as f64 / steps).round() as usize;
            let (x, y) = (along(from_x, x), along(from_y, y));
            cells[y / 4][x / 2] |= DOTS[y % 4][x % 2];
        }
    }
    let mut text = format!("{}\n", chart.y.name);
    for (index, row) in cells.iter().enumerate() {
        let label = if index == 0 {
            &top
        } else if index + 1 == rows {
            &bottom
        } else {
            ""
        };
        let dots = |&bits: &u8| char::from_u32(BRAILLE + u32::from(bits)).filter(|_| bits != 0).unwrap_or(' ');
        _ = writeln!(text, "{label:>margin$} │{}", row.iter().map(dots).collect::<String>().trim_end());
    }
    let [first, last] = [0, chart.points.len() - 1].map(|index| &chart.points[index].label);
    let gap = columns.saturating_sub(first.width() + last.width());
    _ = writeln!(text, "{0:margin$} └{1}\n{0:margin$}  {first}{2:^gap$}{last}", "", "─".repeat(columns), chart.x.name);
    text
}
