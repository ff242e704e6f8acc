//! A module imports only from those that `lib.rs` lists before it.

use std::fs::read_to_string;

use regex::Regex;

use crate::common;

/// The names that follow `crate::` in a file's code, apart from its tests.
fn imports(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = Regex::new("(?m)^ *//.*").unwrap().replace_all(code, "");
    let paths = Regex::new(r"crate::(?:(\w+)|\{([^;]*)\};)").unwrap();
    let first_parts = Regex::new(r"(\w+)(?:::(?:\{[^}]*\}|\w+))*").unwrap();
    let names = |path: regex::Captures| {
        let list = path.get(1).or(path.get(2)).unwrap().as_str();
        first_parts.captures_iter(list).map(|part| part[1].to_owned()).collect::<Vec<_>>()
    };
    paths.captures_iter(&code).flat_map(names).collect()
}

#[test]
fn modules_import_only_from_earlier_ones() {
    let root = read_to_string("src/lib.rs").unwrap();
    let declaration = Regex::new(r"(?m)^(?:pub )?mod (\w+);").unwrap();
    let modules: Vec<String> = declaration.captures_iter(&root).map(|found| found[1].to_owned()).collect();
    assert!(modules.len() > 10, "found only {modules:?}");
    let mut faults = Vec::new();
    for path in common::files("src", "rs") {
        let top = path.iter().nth(1).unwrap().to_str().unwrap().trim_end_matches(".rs");
        let Some(own) = modules.iter().position(|module| module == top) else { continue };
        for name in imports(&read_to_string(&path).unwrap()) {
            let allowed = match modules.iter().position(|module| *module == name) {
                // The command line stands on the public API alone.
                Some(used) if top == "cli" => used == own,
                Some(used) => used <= own,
                None => true,
            };
            faults.extend((!allowed).then(|| format!("{} imports {name}", path.display())));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn imports_are_found() {
    let source =
        "use crate::plan::{Expr, Plan};\nuse crate::{exec, sql::{a, b}};\n// crate::api\nlet x = crate::eval::f();";
    assert_eq!(imports(source), ["plan", "exec", "sql", "eval"]);
}
