//! Charts of two columns of a query.

mod svg;
mod terminal;

use super::output;
use super::shell::commands::path_in;
use crate::arrow::array::AsArray;
use crate::arrow::datatypes::Float64Type;
use crate::dsl::{col, lit};
use crate::{DataFrame, Error, Field, Result, Type};

const MAX_POINTS: usize = 100_000;
const MAX_BARS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Bar,
    Line,
    Scatter,
}

struct Point {
    /// The text of the first column.
    label: String,
    x: f64,
    y: f64,
}

/// At least one point, all of them finite; those of a line are in order.
struct Chart {
    kind: Kind,
    x: Field,
    y: Field,
    points: Vec<Point>,
}

/// The least and the greatest value along an axis, which differ.
#[derive(Clone, Copy)]
struct Scale(f64, f64);

/// Runs the query again and draws it. `arguments` are `[bar|line|scatter] [X Y] [FILE.svg]`.
pub fn plot(frame: &DataFrame, arguments: &str) -> Result<()> {
    let mut words: Vec<&str> = arguments.split_whitespace().collect();
    let file = words.pop_if(|word| word.ends_with(".svg"));
    let kinds = [("bar", Kind::Bar), ("line", Kind::Line), ("scatter", Kind::Scatter)];
    let kind = kinds.into_iter().find(|(name, _)| words.len() % 2 == 1 && words[0] == *name).map(|(_, kind)| kind);
    let chosen = match words[usize::from(kind.is_some())..] {
        [x, y] => frame.select([x, y])?,
        [] => default_columns(frame)?,
        _ => return Err(invalid("write .plot [bar|line|scatter] [X Y] [FILE.svg]")),
    };
    let chart = Chart::read(&chosen, kind)?;
    match file {
        Some(file) => std::fs::write(path_in(file), svg::draw(&chart))
            .map_err(|cause| Error::new("CANNOT_WRITE_OUTPUT", format!("cannot write {file}: {cause}"))),
        None => output::say(&terminal::draw(&chart)),
    }
}

/// The first column, and the first number after it.
fn default_columns(frame: &DataFrame) -> Result<DataFrame> {
    let fields = frame.schema();
    let y = fields.iter().skip(1).find(|field| field.ty.is_numeric());
    let y = y.ok_or_else(|| invalid("a plot needs a column of numbers after the first column"))?;
    frame.select([&fields[0], y].map(|field| col(&format!("`{}`", field.name.replace('`', "``")))))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new("CANNOT_PLOT", message)
}

impl Chart {
    fn read(frame: &DataFrame, kind: Option<Kind>) -> Result<Chart> {
        let [x, y] = <[Field; 2]>::try_from(frame.schema()).map_err(|_| invalid("a plot takes two columns"))?;
        let is_time = matches!(x.ty, Type::Date | Type::Timestamp | Type::TimestampNtz);
        let (position, natural) = match () {
            () if x.ty.is_numeric() => (col("x"), Kind::Scatter),
            () if is_time => (col("x").cast(Type::Timestamp), Kind::Line),
            () => (lit(0), Kind::Bar),
        };
        let kind = kind.unwrap_or(natural);
        if !y.ty.is_numeric() || natural == Kind::Bar && kind != Kind::Bar {
            return Err(invalid(format!("this plot cannot have a {} across and a {} up", x.ty, y.ty)));
        }
        let most = if kind == Kind::Bar { MAX_BARS } else { MAX_POINTS };
        let columns = [col("x").cast(Type::String), position.cast(Type::Double), col("y").cast(Type::Double)];
        let batches = frame.to_df(["x", "y"])?.select(columns)?.limit(most + 1)?.collect()?;
        if batches.iter().map(|batch| batch.num_rows()).sum::<usize>() > most {
            return Err(invalid(format!("this plot takes at most {most} rows: aggregate, sample or limit them")));
        }
        let mut points = Vec::new();
        for batch in &batches {
            let [xs, ys] = [1, 2].map(|index| batch.column(index).as_primitive::<Float64Type>());
            for (label, (x, y)) in batch.column(0).as_string_view().iter().zip(xs.iter().zip(ys)) {
                let label = label.unwrap_or("NULL").replace(char::is_control, " ");
                points.extend(x.zip(y).filter(|(x, y)| (x + y).is_finite()).map(|(x, y)| Point { label, x, y }));
            }
        }
        if points.is_empty() {
            return Err(invalid("no row has two values to plot"));
        }
        if kind != Kind::Bar {
            points.sort_by(|a, b| a.x.total_cmp(&b.x));
        }
        let tidy = |field: Field| Field { name: field.name.replace(char::is_control, " "), ..field };
        Ok(Chart { kind, x: tidy(x), y: tidy(y), points })
    }

    fn across(&self) -> Scale {
        Scale::of(self.points.iter().map(|point| point.x))
    }

    /// Bars start at zero.
    fn up(&self) -> Scale {
        Scale::of(self.points.iter().map(|point| point.y).chain((self.kind == Kind::Bar).then_some(0.0)))
    }
}

impl Scale {
    fn of(values: impl Iterator<Item = f64>) -> Scale {
        let (least, most) =
            values.fold((f64::MAX, f64::MIN), |(least, most), value| (least.min(value), most.max(value)));
        let margin = if least == most { least.abs().max(1.0) } else { 0.0 };
        Scale(least - margin, most + margin)
    }

    /// Where a value lies, from 0 to 1.
    fn place(self, value: f64) -> f64 {
        (value / 2.0 - self.0 / 2.0) / (self.1 / 2.0 - self.0 / 2.0)
    }

    /// A handful of round values within the scale.
    fn ticks(self) -> impl Iterator<Item = f64> {
        let rough = self.1 / 6.0 - self.0 / 6.0;
        let unit = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].map(|factor| factor * unit).into_iter().find(|step| *step >= rough).unwrap_or(10.0 * unit);
        (0..8).map(move |index| ((self.0 / step).ceil() + f64::from(index)) * step).filter(move |tick| *tick <= self.1)
    }
}

/// A number in few digits.
fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e12).contains(&rounded.abs()) {
        (rounded + 0.0).to_string()
    } else {
        format!("{rounded:e}")
    }
}
