//! The files that are made from the declarations of the functions are current. `UPDATE=1` writes them anew.

use std::fmt::Write;

use zeolite::{FunctionInfo, builtin_functions};

/// Names that `zeolite::dsl` gives another meaning.
const TAKEN: &[&str] =
    &["col", "expr", "lit", "null", "when", "lambda", "call_function", "count", "count_distinct", "range"];
const RUST_KEYWORDS: &[&str] =
    &["as", "else", "fn", "for", "if", "in", "match", "mod", "ref", "struct", "type", "typeof", "use"];

fn check(path: &str, expected: &str) {
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(path, expected).unwrap();
    }
    let is_current = std::fs::read_to_string(path).is_ok_and(|found| found == expected);
    assert!(is_current, "{path} is out of date: run `UPDATE=1 cargo test generated`");
}

/// The families in order, each with its functions by name.
fn families() -> Vec<(&'static str, Vec<FunctionInfo>)> {
    let all: Vec<FunctionInfo> = builtin_functions().collect();
    let sorted = |family: &[FunctionInfo]| {
        let mut functions = family.to_vec();
        functions.sort_by_key(|function| function.names[0]);
        (family[0].family, functions)
    };
    all.chunk_by(|a, b| a.family == b.family).map(sorted).collect()
}

/// Text as code in a cell of a Markdown table.
fn code(text: &str) -> String {
    let text = text.replace('|', "\\|").replace('\t', "  ").replace('\n', " ↵ ").replace(char::is_control, "�");
    match text.trim() {
        "" => "(blank)".to_owned(),
        _ if text.contains('`') => format!("`` {text} ``"),
        _ => format!("`{text}`"),
    }
}

#[test]
fn reference_page() {
    let mut page = String::from(
        "# Functions\n\nEvery built-in function and operator. `SHOW FUNCTIONS` lists them, and `DESCRIBE FUNCTION \
         EXTENDED name` gives the same text.\nBrackets mark an optional argument, and `...` any number of them. An \
         example is what follows `SELECT`, with its result\nas `--format tsv` prints it in UTC; ↵ starts another \
         row.\n\n`UPDATE=1 cargo test generated` makes this page from the functions' declarations, and each example \
         is a test.\n\n",
    );
    for (family, _) in families() {
        writeln!(page, "- [{family}](#{})", family.to_lowercase().replace(',', "").replace(' ', "-")).unwrap();
    }
    for (family, functions) in families() {
        writeln!(page, "\n## {family}\n\n| Function | Meaning | Examples |\n|---|---|---|").unwrap();
        for function in functions {
            let aliases: String = function.names[1..].iter().map(|name| format!("<br>also {}", code(name))).collect();
            let examples =
                function.examples.iter().map(|(query, result)| format!("{} → {}", code(query), code(result)));
            let (usage, examples) = (code(&function.usage()), examples.collect::<Vec<_>>().join("<br>"));
            writeln!(page, "| {usage}{aliases} | {} | {examples} |", function.description.replace('|', "\\|")).unwrap();
        }
    }
    check("docs/functions.md", &page);
}

#[test]
fn dataframe_functions() {
    let identifier = |name: &str| if RUST_KEYWORDS.contains(&name) { format!("r#{name}") } else { name.to_lowercase() };
    let mut source = String::from(
        "//! The built-in functions with their required parameters. `UPDATE=1 cargo test generated` makes this file.\n\n\
         use crate::api::column::{Column, columns};\n",
    );
    for (family, functions) in families() {
        write!(source, "\n// {family}\nfunctions! {{\n   ").unwrap();
        for function in functions {
            let parameters = || function.parameters.split(',').map(str::trim).filter(|name| !name.is_empty());
            let required = parameters().filter(|name| !name.contains(['?', '=', '.'])).map(identifier);
            let rest =
                parameters().find_map(|name| name.strip_suffix("...")).map(|name| format!("; {}", identifier(name)));
            let signature = match rest.unwrap_or_default() {
                // More of the same: one list holds them all.
                rest if rest == "; more" => "; values".to_owned(),
                rest => required.collect::<Vec<_>>().join(", ") + &rest,
            };
            for name in
                function.names.iter().filter(|name| name.starts_with(char::is_alphabetic) && !TAKEN.contains(name))
            {
                let item = format!(" {}({signature})", identifier(name));
                let is_full = source.lines().next_back().unwrap().len() + item.len() > 120;
                source.extend([if is_full { "\n   " } else { "" }, &item]);
            }
        }
        source += "\n}\n";
    }
    check("src/api/dsl/builtin.rs", &source);
}
