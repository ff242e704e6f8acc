//! Every example in the declaration of a function gives the result that it shows.

use std::collections::HashSet;

use zeolite::builtin_functions;

use crate::common;

#[test]
fn of_functions_hold() {
    let session = common::session();
    let mut failures = Vec::new();
    for (query, expected) in builtin_functions().flat_map(|function| function.examples) {
        let found = match common::rows(&session, &format!("SELECT {query}")) {
            Ok(rows) => rows.join("\n"),
            Err(error) => error.to_string(),
        };
        if found != *expected {
            failures.push(format!("SELECT {query}\n  expected {expected:?}\n  found    {found:?}"));
        }
    }
    assert!(failures.is_empty(), "{} examples failed:\n{}", failures.len(), failures.join("\n"));
}

#[test]
fn exist_for_each_function_and_no_name_is_declared_twice() {
    let bare: Vec<_> =
        builtin_functions().filter(|function| function.examples.is_empty()).map(|function| function.names).collect();
    assert!(bare.is_empty(), "these have no example: {bare:?}");
    let mut names = HashSet::new();
    let repeated: Vec<_> =
        builtin_functions().flat_map(|function| function.names).filter(|name| !names.insert(*name)).collect();
    assert!(repeated.is_empty(), "these are declared twice: {repeated:?}");
}
