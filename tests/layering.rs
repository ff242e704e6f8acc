//! The source is laid out as `docs/architecture.md` and `CONTRIBUTING.md` say.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use crate::common;

/// The first group of each match.
fn found(pattern: &str, text: &str) -> Vec<String> {
    let all: Vec<String> = Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect();
    assert!(!all.is_empty(), "nothing matches {pattern}");
    all
}

fn code_in(folder: &str) -> String {
    common::files(folder, "rs").into_iter().map(|path| read_to_string(path).unwrap()).collect()
}

/// In the order of `lib.rs`.
fn modules() -> Vec<String> {
    found(r"(?m)^(?:pub )?mod (\w+);", &read_to_string("src/lib.rs").unwrap())
}

/// The names that follow `crate::` in a file's code, apart from its tests.
fn imports(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [r"crate::(?:(\w+)|\{([^;]*)\};)", r"(\w+)(?:::(?:\{[^}]*\}|\w+))*"].map(|it| Regex::new(it).unwrap())
    });
    let [paths, first_parts] = &*PATTERNS;
    let code: String = code.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect();
    let names = |path: regex::Captures| {
        let list = path.get(1).or(path.get(2)).unwrap().as_str();
        first_parts.captures_iter(list).map(|part| part[1].to_owned()).collect::<Vec<_>>()
    };
    paths.captures_iter(&code).flat_map(names).collect()
}

#[test]
fn modules_import_only_from_earlier_ones() {
    let (modules, mut faults) = (modules(), Vec::new());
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

#[test]
fn the_architecture_lists_the_modules_in_their_order() {
    let table = found(r"(?s)\| `src/` \| Its job \|(.*?)\n\n", &read_to_string("docs/architecture.md").unwrap());
    assert_eq!(found(r"`(\w+)/?`", &found(r"(?m)^\|([^|]*)\|", &table[0]).concat()), modules());
}

#[test]
fn the_guides_name_files_that_exist() {
    for guide in ["docs/architecture.md", "CONTRIBUTING.md"] {
        for path in found(r"`([\w/]+\.rs)`", &read_to_string(guide).unwrap()) {
            assert!(Path::new(&path).exists() || Path::new("src").join(&path).exists(), "{guide} names {path}");
        }
    }
}

#[test]
fn the_examples_for_contributors_are_real_code() {
    let code = code_in("src/functions") + &code_in("src/optimizer") + &code_in("tests/optimizer");
    let lines: Vec<&str> = code.lines().map(str::trim).collect();
    for example in found(r"(?s)```rust\n(.*?)```", &read_to_string("CONTRIBUTING.md").unwrap()) {
        let quoted: Vec<&str> = example.lines().map(str::trim).collect();
        assert!(lines.windows(quoted.len()).any(|lines| lines == quoted), "the source no longer has:\n{example}");
    }
}

#[test]
fn each_optimizer_rule_has_a_snapshot() {
    let mut rules = found(r#": Rule =\s+Rule::\w+\(\s*"(\w+)""#, &code_in("src/optimizer"));
    rules.retain(|rule| !Path::new(&format!("tests/optimizer/snapshots/{rule}.snap")).exists());
    assert!(rules.is_empty(), "tests/optimizer/rules.rs does not test {rules:?}");
}
