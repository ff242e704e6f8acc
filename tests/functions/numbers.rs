//! Seeded columns of numbers and dates, against plain models. Small values take the SIMD loops, and one large value
//! in a batch sends it down the general path, so each test draws batches of several magnitudes.

use std::fmt::Display;

use fastrand::Rng;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{RoundMode, Span, Timestamp, Unit, ZonedDateTime, ZonedDateTimeRound};
use zeolite::Session;

use crate::common::{rows, session};

const ROWS: usize = 70;

/// Checks `select` over the columns `a` and `b`, for which `cases` has the literals and the line to expect.
fn check(session: &Session, select: &str, cases: impl Iterator<Item = (String, String, String)>) {
    let cases: Vec<_> = cases.collect();
    let values: Vec<String> = cases.iter().enumerate().map(|(id, (a, b, _))| format!("({id}, {a}, {b})")).collect();
    let sql = format!("SELECT {select} FROM VALUES {} AS t(id, a, b) ORDER BY id", values.join(", "));
    let actual = rows(session, &sql).unwrap_or_else(|error| panic!("{select}: {error}"));
    assert_eq!(actual.len(), cases.len());
    for (actual, (a, b, expected)) in actual.iter().zip(&cases) {
        assert_eq!(actual, expected, "{select} for a = {a}, b = {b}");
    }
}

fn line<T: Display>(values: impl IntoIterator<Item = Option<T>>) -> String {
    let texts: Vec<String> = values.into_iter().map(|value| value.map_or("NULL".into(), |x| x.to_string())).collect();
    texts.join("\t")
}

/// A number of at most `bits` bits and a sign, often the smallest or largest.
fn integer(random: &mut Rng, bits: u32) -> i128 {
    let limit = 1i128 << bits;
    match random.u8(..12) {
        0 => -limit,
        1 => limit - 1,
        _ => random.i128(-limit..limit) >> random.u32(..bits),
    }
}

fn decimal(digits: i128, scale: u32) -> String {
    let (sign, unit) = (if digits < 0 { "-" } else { "" }, 10i128.pow(scale));
    match scale as usize {
        0 => digits.to_string(),
        places => format!("{sign}{}.{:0places$}", digits.abs() / unit, digits.abs() % unit),
    }
}

fn half_up(dividend: i128, divisor: i128) -> i128 {
    (2 * dividend.abs() + divisor.abs()) / (2 * divisor.abs()) * dividend.signum() * divisor.signum()
}

#[test]
fn integers_compute_as_wider_ones_do() {
    let (session, mut random) = (session(), Rng::with_seed(1));
    for (ty, width) in [("TINYINT", 7), ("SMALLINT", 15), ("INT", 31), ("BIGINT", 63)] {
        for bits in [width / 3, width * 4 / 5, width] {
            let allows_zero = random.bool();
            let cases = (0..ROWS).map(|_| {
                let (a, b) = (integer(&mut random, bits), integer(&mut random, bits));
                let b = if b == 0 && !allows_zero { 1 } else { b };
                let results =
                    [Some(a + b), Some(a - b), Some(a * b), a.checked_rem(b), Some(a.rem_euclid(7)), Some(a / 7)];
                let fitting = results.map(|result| result.filter(|x| (-1 << width..1 << width).contains(x)));
                (format!("CAST({a} AS {ty})"), format!("CAST({b} AS {ty})"), line(fitting))
            });
            check(
                &session,
                "try_add(a, b), try_subtract(a, b), try_multiply(a, b), try_mod(a, b), pmod(a, 7), a div 7",
                cases,
            );
        }
    }
}

#[test]
fn decimals_round_as_integers_do() {
    let (session, mut random) = (session(), Rng::with_seed(2));
    for bits in [12, 30, 50, 52, 63, 90] {
        let cases = (0..ROWS).map(|_| {
            let (a, b) = (integer(&mut random, bits) / 5 * 5, integer(&mut random, 20) | 1);
            let even = half_up(a, 100) - if a % 100 == 50 * a.signum() { half_up(a, 100) % 2 } else { 0 };
            let results = [
                Some(decimal(half_up(a, 100), 2)),
                Some(decimal(even, 2)),
                Some(decimal(a.div_euclid(10_000), 0)),
                Some(decimal(-(-a).div_euclid(10), 3)),
                Some(half_up(a, 1000)).filter(|x| x.abs() < 1_000_000_000).map(|x| decimal(x, 1)),
                i32::try_from(a / 10_000).ok().map(|x| x.to_string()),
                Some(decimal(half_up(a * 100_000_000, b), 12)),
            ];
            (format!("CAST({} AS DECIMAL(30, 4))", decimal(a, 4)), format!("CAST({b} AS DECIMAL(7, 0))"), line(results))
        });
        let select =
            "round(a, 2), bround(a, 2), floor(a), ceil(a, 3), try_cast(a AS DECIMAL(9, 1)), try_cast(a AS INT), a / b";
        check(&session, select, cases);
    }
}

#[test]
fn doubles_convert_by_their_shortest_text() {
    let (session, mut random) = (session(), Rng::with_seed(3));
    for bits in [8, 20, 40, 49] {
        let cases = (0..ROWS).map(|_| {
            let digits = integer(&mut random, bits) / 5 * 5;
            let rounded = decimal(half_up(digits, 10), 2);
            let results = [rounded.clone(), rounded, (digits / 1000).to_string(), digits.div_euclid(1000).to_string()];
            (format!("{}D", decimal(digits, 3)), decimal(digits, 3), line(results.map(Some)) + "\ttrue\ttrue")
        });
        let select = "CAST(a AS DECIMAL(20, 2)), CAST(round(a, 2) AS DECIMAL(20, 2)), CAST(a AS BIGINT), floor(a), \
                      CAST(b AS DOUBLE) = a, CAST(CAST(a AS STRING) AS DOUBLE) = a";
        check(&session, select, cases);
    }
}

#[test]
fn dates_agree_with_jiff() {
    let mut random = Rng::with_seed(4);
    let cases = (0..10 * ROWS).map(|_| {
        let date = Date::constant(2000, 1, 1) + Span::new().days(random.i32(-300_000..300_000) >> random.u32(..8));
        let months = random.i32(-500..500);
        let quarter = date.with().month((date.month() - 1) / 3 * 3 + 1).day(1).build().unwrap();
        let dates = [
            date + Span::new().months(months),
            date.last_of_month(),
            date.first_of_month(),
            quarter,
            date.first_of_year(),
        ];
        let numbers =
            [date.day_of_year(), date.iso_week_date().week().into(), date.weekday().to_sunday_one_offset().into()];
        (format!("DATE '{date}'"), months.to_string(), line(dates.map(Some)) + "\t" + &line(numbers.map(Some)))
    });
    let select = "add_months(a, b), last_day(a), trunc(a, 'month'), trunc(a, 'quarter'), trunc(a, 'year'), \
                  dayofyear(a), weekofyear(a), dayofweek(a)";
    check(&session(), select, cases);
}

#[test]
fn timestamps_agree_with_jiff_in_any_zone() {
    let (session, mut random) = (session(), Rng::with_seed(5));
    for name in ["UTC", "Etc/GMT+5", "America/Los_Angeles", "Asia/Kathmandu", "Europe/Berlin"] {
        session.set("spark.sql.session.timeZone", name).unwrap();
        let cases = (0..ROWS).map(|_| {
            let micros = random.i64(-1_000_000_000_000_000..3_000_000_000_000_000);
            let at = ZonedDateTime::new(Timestamp::from_microsecond(micros).unwrap(), TimeZone::get(name).unwrap());
            let days = random.i32(-400..400);
            let hour = at.round(ZonedDateTimeRound::new().smallest(Unit::Hour).mode(RoundMode::Floor)).unwrap();
            let instants =
                [&at + Span::new().days(days), hour, at.first_of_month().unwrap().start_of_day().unwrap(), at.clone()];
            let shown = at.strftime("%a %-d %B %Y %I:%M:%S%.6f %p\t%F\t%-H\t%-M");
            let expected = format!("{shown}\t{}", line(instants.map(|at| Some(at.timestamp().as_microsecond()))));
            (format!("timestamp_micros({micros})"), days.to_string(), expected)
        });
        let select = "date_format(a, 'E d MMMM yyyy hh:mm:ss.SSSSSS a'), date(a), hour(a), minute(a), \
                      unix_micros(timestampadd(DAY, b, a)), unix_micros(date_trunc('hour', a)), unix_micros(date_trunc('month', a)), \
                      unix_micros(to_timestamp(date_format(a, 'yyyyDDD kk:mm:ss.SSSSSSXXXXX'), 'yyyyDDD kk:mm:ss.SSSSSSXXXXX'))";
        check(&session, select, cases);
    }
}

#[test]
fn damaged_text_is_read_or_refused_without_a_panic() {
    const TEXTS: [&str; 7] = [
        "2024-02-29 23:59:59.999999+05:30",
        "-12345.678e-3",
        "INTERVAL -'1 02:03:04.5' DAY TO SECOND",
        "1 year -2 days 3.5 seconds",
        "yyyy-MM-dd[ HH:mm:ss.SSS 'at' zzz]",
        "S$9,990.00PR",
        "'#'#,##0.0#E00%;(0)",
    ];
    let (session, mut random) = (session(), Rng::with_seed(6));
    let alphabet: Vec<char> = TEXTS.concat().chars().chain("é€99999".chars()).collect();
    for round in 0..210 {
        let mut text: Vec<char> = TEXTS[round % TEXTS.len()].chars().collect();
        for _ in 0..random.usize(..4) {
            let (at, letter) = (random.usize(..text.len()), alphabet[random.usize(..alphabet.len())]);
            text.splice(at..at + random.usize(..2), std::iter::repeat_n(letter, [1, 1, 25][random.usize(..3)]));
        }
        let text = format!("\"{}\"", String::from_iter(text));
        let types = ["TIMESTAMP", "DATE", "TIME", "DECIMAL(38, 10)", "DOUBLE", "INTERVAL DAY TO SECOND", "INTERVAL"];
        let casts = types.map(|ty| format!("try_cast({text} AS {ty})")).join(", ");
        assert_eq!(rows(&session, &format!("SELECT {casts}")).unwrap().len(), 1);
        let formatted = [
            format!("try_to_timestamp(date_format(now(), {text}), {text})"),
            format!("try_to_number(to_char(-1.5, {text}), {text})"),
            format!("format_number(1e-7, {text}), format_number(12345.5, {text})"),
        ];
        for error in formatted.iter().filter_map(|select| rows(&session, &format!("SELECT {select}")).err()) {
            assert!(error.class().starts_with("INVALID_"), "{text}: {error}");
        }
    }
}
