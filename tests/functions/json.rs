//! JSON, CSV and VARIANT against a model of documents, and against `jiter` on damaged text.

use std::collections::BTreeMap;

use super::{check, joined, literal, word};

enum Json {
    Scalar(String),
    Text(String),
    Array(Vec<Json>),
    Object(BTreeMap<char, Json>),
}

const AWKWARD: &str = "ab \"\\/\n\u{1}é😀,:]}";

impl Json {
    fn random(random: &mut fastrand::Rng, depth: usize) -> Json {
        match random.usize(..if depth == 0 { 3 } else { 7 }) {
            0 => Json::Scalar(random.i64(-999..999).to_string()),
            1 => Json::Scalar(["true", "false", "null", "-2.5"][random.usize(..4)].to_string()),
            2 => Json::Text(word(random, AWKWARD, 20)),
            3 | 4 => Json::Array((0..random.usize(..4)).map(|_| Json::random(random, depth - 1)).collect()),
            _ => Json::Object(
                (0..random.usize(..5)).map(|_| (random.char('a'..='c'), Json::random(random, depth - 1))).collect(),
            ),
        }
    }

    /// The one way in which Zeolite writes it or, if `loose`, with spaces, more escapes and keys in reverse.
    fn text(&self, loose: bool) -> String {
        let space = if loose { " " } else { "" };
        match self {
            Json::Scalar(text) => format!("{space}{text}{space}"),
            Json::Text(text) => {
                let escaped = |next: char| match next {
                    '"' | '\\' => format!("\\{next}"),
                    '\n' => r"\n".to_string(),
                    _ if next < ' ' || (loose && !next.is_ascii()) => {
                        next.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04X}")).collect()
                    }
                    _ => next.to_string(),
                };
                format!("\"{}\"", text.chars().map(escaped).collect::<String>())
            }
            Json::Array(elements) => format!("[{space}{}]", joined(elements.iter().map(|element| element.text(loose)))),
            Json::Object(entries) => {
                let mut entries: Vec<_> =
                    entries.iter().map(|(key, value)| format!("\"{key}\"{space}:{}", value.text(loose))).collect();
                if loose {
                    entries.reverse();
                }
                format!("{{{}{space}}}", joined(entries))
            }
        }
    }
}

fn documents() -> Vec<Json> {
    let mut random = fastrand::Rng::with_seed(31);
    (0..400).map(|_| Json::random(&mut random, 3)).collect()
}

#[test]
fn documents_are_written_back_in_one_form() {
    let (documents, compact) = (documents(), |json: &Json| json.text(false));
    let both = |json: &Json| joined([literal(&json.text(true)), literal(&json.text(false))]);
    check(&documents, "loose, compact", both, "parse_json(loose)", compact);
    check(&documents, "loose, compact", both, "to_json(from_json(loose, 'VARIANT'))", compact);
    check(&documents, "loose, compact", both, "get_json_object('[ ' || compact || ' ]', '$[*]')", compact);
}

#[test]
fn every_way_to_extract_finds_the_same_value() {
    let model = |json: &Json| match json {
        Json::Object(entries) => match entries.get(&'b') {
            Some(Json::Text(text)) => text.replace('\n', "|"),
            Some(value) if value.text(false) != "null" => value.text(false),
            _ => "NULL".to_string(),
        },
        _ => "NULL".to_string(),
    };
    for extracted in [
        "get_json_object(j, '$.b')",
        "from_json(j, 'b STRING, a ARRAY<STRUCT<a: INT, c: MAP<STRING, ARRAY<INT>>>>').b",
        "from_json(j, 'MAP<STRING, STRING>')['b']",
        "variant_get(parse_json(j), '$.b', 'STRING')",
    ] {
        check(
            &documents(),
            "j",
            |json| literal(&json.text(false)),
            &format!("replace({extracted}, '\\n', '|')"),
            model,
        );
    }
}

#[test]
fn damaged_text_is_malformed_exactly_when_jiter_says_so() {
    let mut random = fastrand::Rng::with_seed(32);
    let damaged = |json: &Json| {
        // Halves of surrogate pairs are left alone: Spark accepts them, and `jiter` does not.
        let mut chars: Vec<char> = format!("[{}]", json.text(false)).chars().collect();
        let at = random.usize(1..chars.len());
        chars.splice(at..at + random.usize(..2), word(&mut random, "\",:[]{}0-.e\\ ", 1).chars());
        String::from_iter(chars)
    };
    let texts: Vec<String> = documents().iter().map(damaged).collect();
    let is_malformed = |text: &String| jiter::Jiter::new(text.as_bytes()).next_value().is_err().to_string();
    check(&texts, "j", |text| literal(text), "json_array_length(j) IS NULL", is_malformed);
}

#[test]
fn structs_survive_json_and_csv() {
    let mut random = fastrand::Rng::with_seed(33);
    let rows: Vec<_> = (0..200)
        .map(|_| (format!("a{}", word(&mut random, AWKWARD, 20).trim_end_matches(|last| last <= ' ')), random.i64(..)))
        .collect();
    let values = |(text, number): &(String, i64)| format!("{}, {number}L", literal(text));
    let row = "struct(s, n, n / 7D AS d, date_from_unix_date(CAST(n % 99999 AS INT)) AS day, s AS again)";
    for format in ["json", "csv"] {
        let schema = "s STRING, n BIGINT, d DOUBLE, day DATE, again STRING";
        check(&rows, "s, n", values, &format!("from_{format}(to_{format}({row}), '{schema}') = {row}"), |_| {
            "true".to_string()
        });
    }
}
