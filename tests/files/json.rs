use super::{Scratch, gzip, with_late_line};

#[test]
fn lines_arrays_and_indented_objects() {
    let scratch = Scratch::new();
    let saved = [
        "{\"n\":1,\"s\":\"a},{\\\"b\",\"v\":[{\"x\":1.5}]}\n{\"n\":2,\"s\":\"é\"}",
        "\u{feff}{\"v\": [{\"x\": 1.5}], \"s\": \"a},{\\\"b\", \"n\": 1}\r\n \r\n{\"n\": 9, \"n\": 2, \"s\": \"\\u00e9\", \"v\": null}\r\n",
        "[\n {\n  \"n\" : 1,\n  \"s\": \"a},{\\\"b\",\n  \"v\": [ {\"x\": 15e-1} ]\n },\n {\"n\": 2, \"s\": \"é\"}\n]\n",
        "{\n\"n\": 1, 's': 'a},{\"b',\n\"v\": [\n{\"x\": 1.5}\n]\n}{\"n\": 2, \"s\": \"é\"}",
        "{\"n\":1,\"s\":\"a},{\\\"b\",\"v\":[{\"x\":1.5}]},\n\x1e{\"n\":2,\"s\":\"é\"},\n",
    ];
    for text in saved {
        assert_eq!(scratch.put("t.json", text).schema("'@t.json'"), "n bigint, s string, v array<struct<x:double>>");
        assert_eq!(scratch.rows("SELECT n, s, v[0].x FROM '@t.json'"), ["1|a},{\"b|1.5", "2|é|NULL"]);
    }
}

#[test]
fn a_field_whose_type_changes_is_text() {
    let scratch = Scratch::new();
    scratch.put("t.json", "{\"v\":12}\n{\"v\":\"007\"}\n{\"v\":{\"a\": [1]}}\n{\"v\":true}\n{}\n");
    assert_eq!(scratch.rows("FROM '@t.json'"), ["12", "007", "{\"a\":[1]}", "true", "NULL"]);
}

#[test]
fn a_long_integer_among_fractions_keeps_its_digits() {
    let scratch = Scratch::new();
    scratch.put("t.json", "{\"v\":9007199254740993,\"w\":[9007199254740993]}\n{\"v\":1,\"w\":[0.5]}\n");
    assert_eq!(scratch.schema("'@t.json'"), "v bigint, w array<string>");
    scratch.put("t.json", "{\"v\":1000000000000000000}\n{\"v\":0.5}\n");
    assert_eq!(scratch.schema("'@t.json'"), "v double");
    for (line, late, value) in
        [("{\"v\":#,\"s\":\"~\"}\n", "{\"v\":#}\n", "v"), ("{\"v\":[#],\"s\":\"~\"}\n", "{\"v\":[#]}\n", "v[0]")]
    {
        scratch.put("t.json", with_late_line(&line.replace('#', "0.5"), &late.replace('#', "9007199254740993")));
        assert_eq!(scratch.rows(&format!("SELECT max({value}) FROM '@t.json'")), ["9007199254740993"]);
    }
}

#[test]
fn a_late_record_changes_the_guess() {
    let scratch = Scratch::new();
    let line = "{\"a\":1,\"o\":{\"x\":\"~\",\"none\":null}}\n";
    let cases = [
        ("{\"a\":0.5}", "SELECT sum(a) FROM t", "10000.5"),
        ("{\"a\":\"n/a\"}", "SELECT max(a) FROM t", "n/a"),
        ("{\"late\":7}", "SELECT sum(late) FROM t", "7"),
        ("{\"late\":7}", "SELECT * FROM t WHERE a IS NULL", "NULL|7|NULL"),
        ("{\"o\":{\"y\":7}}", "SELECT sum(o.y) FROM t", "7"),
        ("{\"o\":{\"y\":7}}", "SELECT to_json(o) FROM t WHERE a IS NULL", "{\"y\":7}"),
        ("{\"o\":{\"none\":7}}", "SELECT to_json(o) FROM t WHERE a IS NULL", "{\"none\":7}"),
    ];
    for (late, query, expected) in cases {
        scratch.put("t.json", with_late_line(line, &format!("{late}\n"))).view("USING json OPTIONS (path '@t.json')");
        assert_eq!(scratch.rows(query), [expected], "{query}");
    }
}

#[test]
fn malformed_records() {
    let scratch = Scratch::new();
    let cases = [
        ("{\"a\":1}\n{\"a\":2\n{\"a\":3}\n", "line 2"),
        ("{\"a\":1}\n\n{\"a\":oops}\n", "line 3"),
        ("{\"a\":1}\n{\"a\":1.2.3}\n", "line 2"),
        ("{\"a\":1}\n17\n", "must be an object"),
        ("[{\"a\":1},\n{\"a\":2},", "not closed"),
    ];
    for (text, words) in cases {
        scratch.put("bad.json", text).fails("FROM '@bad.json'", &["bad.json", words]);
    }
    scratch.put("t.json", "{\"a\":1}\n{\"a\":\n{\"a\":\"x\",\"b\":2}\n");
    let view = |mode| {
        scratch
            .view(&format!("(a INT, b INT, _corrupt_record STRING) USING json OPTIONS (path '@t.json', mode '{mode}')"))
    };
    assert_eq!(view("permissive").rows("FROM t"), ["1|NULL|NULL", "NULL|NULL|{\"a\":", "NULL|2|{\"a\":\"x\",\"b\":2}"]);
    assert_eq!(view("dropMalformed").rows("FROM t"), ["1|NULL|NULL"]);
}

/// The scan's quick walk must see what `from_json` sees, whatever the order of keys and the spacing.
#[test]
fn the_scan_agrees_with_from_json() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let keys: [(&str, &[&str]); 5] = [
        ("i", &["0", "-12", "123456789012345678", "null"]),
        ("d", &["1.5", "-0.25e2", "7", "0.30000000000000004", "NaN"]),
        ("s", &["\"\"", "\"}\\n{\"", "\"a string of more than thirty-two bytes, é\"", "\"\\\\\"", "null"]),
        ("a key: of more than thirty-two bytes", &["true", "false"]),
        ("l", &["[]", "[{\"k\": \"]\"}]", "null"]),
    ];
    let mut record = || {
        let (mut members, space) = (Vec::new(), ["", " "][random.usize(..2)]);
        for (key, values) in keys {
            members.extend(
                (random.u8(..8) > 0).then(|| format!("\"{key}\":{space}{}", values[random.usize(..values.len())])),
            );
        }
        let turn = random.usize(..=members.len());
        members.rotate_left(turn);
        format!("{{{}{space}}}", members.join(&format!(",{space}")))
    };
    let records: Vec<String> = (0..4000).map(|_| record()).collect();
    scratch.put("lines.json", records.join("\n")).put("array.json", format!("[{}]", records.join(",")));
    scratch.put("lines.json.gz", gzip(records.join("\r\n")));
    let schema =
        "`a key: of more than thirty-two bytes` BOOLEAN, d DOUBLE, i BIGINT, l ARRAY<STRUCT<k: STRING>>, s STRING";
    let expected = scratch.rows(&format!("SELECT to_json(from_json(value, '{schema}')) FROM text.`@lines.json`"));
    for name in ["lines.json", "array.json", "lines.json.gz"] {
        assert!(scratch.rows(&format!("SELECT to_json(struct(*)) FROM '@{name}'")) == expected, "{name}");
    }
}
