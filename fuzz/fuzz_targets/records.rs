//! Any bytes as CSV or JSON. The first byte picks the options, and the second where a block of the file ends.

#![no_main]

use libfuzzer_sys::fuzz_target;
use zeolite_fuzz::{file, let_panics_unwind, session, sound, text};

/// The size of the parts that workers take.
const BLOCK_BYTES: usize = 256 << 10;

const READERS: &[(&str, &str)] = &[
    ("csv", ""),
    ("csv", ", header 'true', inferSchema 'true', multiLine 'true', escape '\"'"),
    ("csv", ", sep '||', quote \"'\", comment '#', mode 'PERMISSIVE'"),
    ("json", ""),
    ("json", ", multiLine 'true'"),
    ("json", ", mode 'PERMISSIVE'"),
];

fn read(bytes: &[u8], columns: &str, format: &str, options: &str, query: &str) -> zeolite::Result<String> {
    let (session, file) = (session(), file(bytes));
    let path = file.path().display();
    sound(session.sql(&format!("CREATE TEMP VIEW t {columns} USING {format} OPTIONS (path '{path}'{options})")))?;
    text(&session, query)
}

/// The rows of `records` when a first record of so many bytes comes before them.
fn after_padding(records: &[u8], format: &str, bytes: usize) -> Result<String, &'static str> {
    let (start, end, options) = match format {
        "csv" => ("pad,\"", "\",\n", ", header 'false', sep ',', quote '\"', escape '\"', multiLine 'true'"),
        _ => ("{\"a\":\"pad\",\"b\":\"", "\"}\n", ", multiLine 'false'"),
    };
    let padding = "x".repeat(bytes - start.len() - end.len());
    let bytes = [start.as_bytes(), padding.as_bytes(), end.as_bytes(), records].concat();
    read(&bytes, "(a STRING, b STRING, c STRING)", format, options, "SELECT * FROM t OFFSET 1")
        .map_err(|error| error.class())
}

fuzz_target!(init: let_panics_unwind(), |bytes: &[u8]| {
    let [choice, cut, records @ ..] = bytes else { return };
    let (format, options) = READERS[usize::from(*choice) % READERS.len()];
    if *choice < 240 {
        _ = read(records, "", format, options, "SELECT * FROM t");
    } else {
        let outcomes = [BLOCK_BYTES - usize::from(*cut), 64].map(|bytes| after_padding(records, format, bytes));
        // On a busy machine either may run out of time.
        if !outcomes.contains(&Err("QUERY_TIMEOUT")) {
            let [straddling, whole] = outcomes.map(Result::ok);
            assert_eq!(straddling, whole, "the rows depend on where a block ends");
        }
    }
});
