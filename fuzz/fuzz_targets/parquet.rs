//! Any bytes as a Parquet file: the footer, the statistics and indexes, and the pages, whole and under filters.

#![no_main]

use libfuzzer_sys::fuzz_target;
use zeolite_fuzz::{file, let_panics_unwind, session, sound, text};

fuzz_target!(init: let_panics_unwind(), |bytes: &[u8]| {
    let (session, file) = (session(), file(bytes));
    let table = format!("parquet.`{}`", file.path().display());
    let Ok(frame) = sound(session.sql(&format!("SELECT * FROM {table}"))) else { return };
    let Some(first) = frame.columns().first().map(|name| name.replace('`', "``")) else { return };
    for filter in ["true".to_owned(), format!("hash(`{first}`) % 3 = 0"), format!("`{first}` = '7'")] {
        _ = text(&session, &format!("SELECT * FROM {table} WHERE {filter} LIMIT 10000"));
    }
});
