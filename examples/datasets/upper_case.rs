//! Writes a file in upper case, and counts on the side how many letters that changed.

use std::path::Path;

use zeolite::{Result, Session};

pub fn upper_case(session: &Session, path: &str, folder: &Path) -> Result<usize> {
    let changed = session.accumulator(0);
    let counter = changed.clone();
    let lines = session.text_file(path)?.map(move |line| {
        counter.add(line.chars().filter(|letter| letter.is_lowercase()).count());
        line.to_uppercase()
    });
    lines.save_as_text_file(folder)?;
    Ok(changed.value())
}

pub fn main(session: &Session, path: &str) -> Result<()> {
    let folder = std::env::temp_dir().join(format!("upper-case-{}", std::process::id()));
    println!("{} letters changed; see {}", upper_case(session, path, &folder)?, folder.display());
    Ok(())
}
