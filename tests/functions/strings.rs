//! String functions against models that work on vectors of characters.

use super::{joined, literal, word};

struct Row {
    text: String,
    part: String,
    number: i32,
}

impl Row {
    fn chars(&self) -> Vec<char> {
        self.text.chars().collect()
    }

    /// The positions, from 1, at which `part` occurs, overlaps included.
    fn occurrences(&self) -> Vec<usize> {
        let starts = self.text.char_indices().zip(1..).filter(|((at, _), _)| self.text[*at..].starts_with(&self.part));
        starts.map(|(_, position)| position).collect()
    }
}

/// Runs on ASCII and on other text, which take different paths, in lengths on both sides of what a view holds.
#[track_caller]
fn check(expression: &str, model: impl Fn(&Row) -> String) {
    let mut random = fastrand::Rng::with_seed(11);
    for alphabet in ["aaB ", "aaBé語 "] {
        let mut row = || Row {
            text: word(&mut random, alphabet, 40),
            part: word(&mut random, alphabet, 2) + "a",
            number: random.i32(-12..=24),
        };
        let rows: Vec<Row> = (0..150).map(|_| row()).collect();
        let values = |row: &Row| joined([literal(&row.text), literal(&row.part), row.number.to_string()]);
        super::check(&rows, "s, p, n", values, expression, &model);
    }
}

#[test]
fn parts_are_counted_in_characters() {
    check("length(s)", |row| row.chars().len().to_string());
    check("left(s, n)", |row| row.text.chars().take(row.number.max(0) as usize).collect());
    check("right(s, n)", |row| {
        row.text.chars().skip(row.chars().len().saturating_sub(row.number.max(0) as usize)).collect()
    });
    check("substring(s, n, 14)", |row| {
        let start = if row.number < 0 { row.chars().len() as i32 + row.number } else { (row.number - 1).max(0) };
        row.text
            .chars()
            .zip(0..)
            .filter(|(_, index)| (start..start + 14).contains(index))
            .map(|(next, _)| next)
            .collect()
    });
    check("lpad(substr(s, 20), n, p)", |row| {
        let kept: Vec<char> = row.text.chars().skip(19).take(row.number.max(0) as usize).collect();
        row.part.chars().cycle().take(row.number.max(0) as usize - kept.len()).chain(kept).collect()
    });
}

#[test]
fn edits_agree_with_the_standard_library() {
    check("upper(s)", |row| row.text.to_uppercase());
    check("lower(s)", |row| row.text.to_lowercase());
    check("reverse(s)", |row| row.text.chars().rev().collect());
    check("trim(s)", |row| row.text.trim_matches(' ').to_string());
    check("btrim(s, p)", |row| row.text.trim_matches(&row.part.chars().collect::<Vec<_>>()[..]).to_string());
    check("concat(p, s, '.')", |row| format!("{}{}.", row.part, row.text));
    check("repeat(p, n)", |row| row.part.repeat(row.number.max(0) as usize));
    check("replace(s, p, '<>')", |row| row.text.replace(&row.part, "<>"));
    check("replace(s, 'aB', '')", |row| row.text.replace("aB", ""));
    check("regexp_replace(s, p, '<$0>')", |row| row.text.replace(&row.part, &format!("<{}>", row.part)));
    check("translate(s, 'aéB', '語x')", |row| row.text.replace('B', "").replace('é', "x").replace('a', "語"));
    check("array_join(split(s, p), '|')", |row| row.text.replace(&row.part, "|"));
    check("array_join(split(s, ' '), '|')", |row| row.text.replace(' ', "|"));
    check("split_part(s, p, 2)", |row| row.text.split(&row.part).nth(1).unwrap_or_default().to_string());
}

#[test]
fn searches_find_what_a_scan_finds() {
    check("contains(s, p)", |row| row.text.contains(&row.part).to_string());
    check("s ILIKE '%ab_a%'", |row| {
        let is_match = |window: &[char]| matches!(window, ['a', 'B', _, 'a']);
        row.chars().windows(4).any(is_match).to_string()
    });
    check("locate(p, s, n)", |row| {
        let found = row.occurrences().into_iter().find(|&position| row.number > 0 && position as i32 >= row.number);
        found.unwrap_or(0).to_string()
    });
    check("instr(s, p, 1, 2)", |row| row.occurrences().get(1).unwrap_or(&0).to_string());
    check("instr(s, p, -1, 2)", |row| row.occurrences().into_iter().nth_back(1).unwrap_or(0).to_string());
    check("levenshtein(s, repeat(p, n))", |row| {
        strsim::levenshtein(&row.text, &row.part.repeat(row.number.max(0) as usize)).to_string()
    });
}

#[test]
fn encodings_can_be_undone() {
    for expression in [
        "unbase64(base64(s || s))",
        "to_binary(replace(base64(s || s), '=', ''), 'base64')",
        "from_base32(to_base32(s || s))",
        "to_binary(hex(s || s))",
        "decode(encode(s || s, 'UTF-16'), 'UTF-16')",
        "url_decode(url_encode(s || s))",
        "aes_decrypt(aes_encrypt(s || s, md5(p), 'CBC'), md5(p), 'CBC')",
    ] {
        check(expression, |row| row.text.repeat(2));
    }
}

#[test]
fn printf_rounds_as_exact_decimals_do() {
    let mut random = fastrand::Rng::with_seed(12);
    let thousandths: Vec<u64> = (0..300).map(|round| random.u64(..10u64.pow(1 + round % 12))).collect();
    let written = |value: &u64| format!("{}.{:03}D", value / 1000, value % 1000);
    let model = |value: &u64| format!("{:06}.{:02}", (value + 5) / 1000, (value + 5) % 1000 / 10);
    super::check(&thousandths, "x", written, "printf('%09.2f', x)", model);
}
