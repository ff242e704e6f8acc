//! Seeing a timestamp in another time zone.

use arrow::array::StringViewArray;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::{Zone, out_of_range, require_zone, session_zone};
use crate::error::Result;
use crate::functions::Definition::Scalar;
use crate::functions::args::Reader;
use crate::functions::{Args, Call, Function, Kernel};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["from_utc_timestamp"],
        params: "timestamp, zone",
        doc: "Takes a timestamp as a time in UTC, and gives what the clocks of a zone show then.",
        examples: &[("from_utc_timestamp(TIMESTAMP '2024-07-01 12:00:00', 'Europe/Oslo')", "2024-07-01 14:00:00")],
        definition: Scalar(|call| shift(call, Zone::local)),
    },
    Function {
        names: &["to_utc_timestamp"],
        params: "timestamp, zone",
        doc: "Takes a timestamp as what the clocks of a zone show, and gives the time in UTC.",
        examples: &[("to_utc_timestamp(TIMESTAMP '2024-01-01 12:00:00', 'Europe/Oslo')", "2024-01-01 11:00:00")],
        definition: Scalar(|call| shift(call, Zone::instant_of_local)),
    },
    Function {
        names: &["convert_timezone"],
        params: "source, target, timestamp?",
        doc: "What the clocks of the target zone show when those of the source show a TIMESTAMP_NTZ. With two \
              arguments, the source is the session's zone.",
        examples: &[(
            "convert_timezone('Asia/Tokyo', '-03:00', TIMESTAMP_NTZ '2024-01-01 09:00:00')",
            "2023-12-31 21:00:00",
        )],
        definition: Scalar(convert),
    },
];

/// A STRING argument that names a zone. Each name is looked up once in a batch.
pub enum ZoneArgument<'a> {
    Same(Zone),
    Named { names: Reader<'a, &'a StringViewArray>, known: HashMap<&'a str, Zone> },
}

impl<'a> ZoneArgument<'a> {
    fn new(args: &Args<'a>, index: usize) -> ZoneArgument<'a> {
        let names = args.strings(index);
        let constant = matches!(args.vectors()[index], Vector::Constant { .. });
        match constant.then(|| require_zone(names.at(0))) {
            Some(Ok(zone)) => ZoneArgument::Same(Zone::new(&zone)),
            _ => ZoneArgument::Named { names, known: HashMap::new() },
        }
    }

    /// An optional argument.
    pub fn or(args: &Args<'a>, index: usize, default: Zone) -> ZoneArgument<'a> {
        if index < args.vectors().len() { ZoneArgument::new(args, index) } else { ZoneArgument::Same(default) }
    }

    #[inline]
    pub fn at(&mut self, row: usize) -> Result<&Zone> {
        Ok(match self {
            ZoneArgument::Same(zone) => zone,
            ZoneArgument::Named { names, known } => match known.entry(names.at(row)) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(Zone::new(&require_zone(names.at(row))?)),
            },
        })
    }
}

fn shift(call: &mut Call, shift: fn(&Zone, i64) -> Option<i64>) -> Result<Kernel> {
    call.coerce_to(&[Type::Timestamp, Type::String])?;
    Ok(Kernel::strict(Type::Timestamp, move |args| {
        let (instants, mut zones) = (args.numbers(0), ZoneArgument::new(args, 1));
        args.map(|row| shift(zones.at(row)?, instants.at(row)).ok_or_else(out_of_range))
    }))
}

fn convert(call: &mut Call) -> Result<Kernel> {
    let (last, session) = (call.count() - 1, session_zone(call));
    (0..last).try_for_each(|index| call.coerce(index, &Type::String))?;
    call.coerce(last, &Type::TimestampNtz)?;
    Ok(Kernel::strict(Type::TimestampNtz, move |args| {
        let mut sources = if last == 2 { ZoneArgument::new(args, 0) } else { ZoneArgument::Same(Zone::new(&session)) };
        let (mut targets, times) = (ZoneArgument::new(args, last - 1), args.numbers(last));
        args.map(|row| {
            let (source, target) = (sources.at(row)?, targets.at(row)?);
            source.instant_of_local(times.at(row)).and_then(|instant| target.local(instant)).ok_or_else(out_of_range)
        })
    }))
}
