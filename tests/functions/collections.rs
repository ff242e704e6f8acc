//! Functions on arrays and maps against models that work on vectors.

use super::joined;

type List = Vec<Option<i32>>;

fn text(list: impl IntoIterator<Item = Option<i32>>) -> String {
    joined(list.into_iter().map(|element| element.map_or("null".to_string(), |element| element.to_string())))
}

fn array(list: impl IntoIterator<Item = Option<i32>>) -> String {
    format!("[{}]", text(list))
}

fn nullable(value: Option<impl ToString>) -> String {
    value.map_or("NULL".to_string(), |value| value.to_string())
}

fn distinct(list: impl IntoIterator<Item = Option<i32>>) -> List {
    let mut seen = Vec::new();
    for element in list {
        if !seen.contains(&element) {
            seen.push(element);
        }
    }
    seen
}

/// `a` is NULL in some rows, where the expression must be too.
#[track_caller]
fn check(expression: &str, model: impl Fn(List, List) -> String) {
    let mut random = fastrand::Rng::with_seed(21);
    let mut list =
        || -> List { (0..random.usize(..9)).map(|_| Some(random.i32(0..9)).filter(|&value| value > 0)).collect() };
    let rows: Vec<(Option<List>, List)> = (0..150).map(|row| (Some(list()).filter(|_| row % 9 > 0), list())).collect();
    let sql = |list: &List| format!("CAST(array({}) AS ARRAY<INT>)", text(list.clone()));
    let values = |(a, b): &(Option<List>, List)| joined([nullable(a.as_ref().map(sql)), sql(b)]);
    super::check(&rows, "a, b", values, expression, |(a, b)| nullable(a.clone().map(|a| model(a, b.clone()))));
}

#[test]
fn sets_keep_the_first_of_equal_elements() {
    check("array_distinct(a)", |a, _| array(distinct(a)));
    check("array_union(a, b)", |a, b| array(distinct([a, b].concat())));
    check("array_intersect(a, b)", |a, b| array(distinct(a).into_iter().filter(|element| b.contains(element))));
    check("array_except(a, b)", |a, b| array(distinct(a).into_iter().filter(|element| !b.contains(element))));
    check("array_remove(a, 3)", |a, _| array(a.into_iter().filter(|&element| element != Some(3))));
    check("array_contains(a, size(b))", |a, b| {
        let found = a.contains(&Some(b.len() as i32));
        nullable((found || !a.contains(&None)).then_some(found))
    });
}

#[test]
fn sorts_are_stable_and_place_nulls() {
    let sorted = |mut list: List, key: fn(&Option<i32>) -> i32| {
        list.sort_by_key(key);
        array(list)
    };
    check("sort_array(a)", |a, _| sorted(a, |element| element.unwrap_or(0)));
    check("sort_array(a, false)", |a, _| sorted(a, |element| -element.unwrap_or(0)));
    check("array_sort(a)", |a, _| sorted(a, |element| element.unwrap_or(99)));
    check("array_sort(a || b, (x, y) -> nvl(x, 0) % 3 - nvl(y, 0) % 3)", |a, b| {
        sorted([a, b].concat(), |element| element.unwrap_or(0) % 3)
    });
    check("array_max(a)", |a, _| nullable(a.into_iter().flatten().max()));
    check("array_min(array_compact(a))", |a, _| nullable(a.into_iter().flatten().min()));
}

#[test]
fn lambdas_see_their_own_row() {
    check("transform(a, (x, i) -> x * i + size(b))", |a, b| {
        array(a.into_iter().zip(0..).map(|(element, index)| Some(element? * index + b.len() as i32)))
    });
    check("filter(slice(a, 2, 5), x -> x > get(b, 0))", |a, b| {
        let first = b.first().copied().flatten();
        array(a.into_iter().skip(1).take(5).filter(|&element| first.is_some() && element > first))
    });
    check("aggregate(a, size(b), (state, x) -> state * 3 + nvl(x, 0))", |a, b| {
        a.into_iter().fold(b.len() as i32, |state, element| state * 3 + element.unwrap_or(0)).to_string()
    });
    check("zip_with(a, b, (x, y) -> nvl(x, -y))", |a, b| {
        let at = |list: &List, index: usize| list.get(index).copied().flatten();
        array((0..a.len().max(b.len())).map(|index| at(&a, index).or(at(&b, index).map(|element| -element))))
    });
}

#[test]
fn maps_give_back_what_they_were_made_of() {
    let map = "map_from_entries(transform(array_compact(array_distinct(a)), (x, i) -> struct(x, get(b, i))))";
    let keys = |a: List| distinct(a.into_iter().flatten().map(Some));
    check(&format!("map_keys({map})"), |a, _| array(keys(a)));
    check(&format!("{map}[3]"), |a, b| {
        nullable(keys(a).iter().position(|&key| key == Some(3)).and_then(|index| *b.get(index)?))
    });
    check(&format!("map_keys(map_zip_with({map}, map(3, 0, 9, 0), (k, x, y) -> x))"), |a, _| {
        array(keys([a, vec![Some(3), Some(9)]].concat()))
    });
}
