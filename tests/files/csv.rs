use super::{Scratch, gzip, with_late_line};

#[track_caller]
fn reads(text: impl AsRef<[u8]>, schema: &str, rows: &[&str]) {
    let scratch = Scratch::new();
    scratch.put("t.csv", text);
    assert_eq!(scratch.schema("'@t.csv'"), schema);
    assert_eq!(scratch.rows("SELECT * FROM '@t.csv'"), rows);
}

#[test]
fn one_table_however_it_was_saved() {
    let utf16: Vec<u8> =
        "\u{feff}n,fruit,kg\n1,fig,2.5\n2,açaí,0.25\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [&[u8]; _] = [
        "n,fruit,kg\n1,fig,2.5\n2,açaí,0.25".as_bytes(),
        "\u{feff}\"n\",\"fruit\",\"kg\"\r\n\"1\",\"fig\",\"2.5\"\r\n\"2\",\"açaí\",\"0.25\"\r\n".as_bytes(),
        "n,fruit,kg\r1,fig,2.5\r2,açaí,0.25\r".as_bytes(),
        "\n\nn,fruit,kg\r\n\r\n1,fig,2.5\n  \n2,açaí,0.25\n\n".as_bytes(),
        "n\tfruit\tkg\n1\tfig\t2.5\n2\taçaí\t0.25\n".as_bytes(),
        "n|fruit|kg|\n1|fig|2.5|\n2|açaí|0.25|\n".as_bytes(),
        "n,fruit,kg\n1,fig,2.5,\n2,açaí,0.25,\n".as_bytes(),
        "n;fruit;kg\n1;fig;2,5\n2;açaí;0,25\n".as_bytes(),
        "sep=:\nn:fruit:kg\n1:fig:2.5\n2:açaí:0.25\n".as_bytes(),
        "n, fruit, kg\n1, \"fig\", 2.5\n2, açaí, 0.25\n".as_bytes(),
        "n ,fruit ,kg \n 1,fig,25e-1\n2 ,açaí,.25\n".as_bytes(),
        "Harvest, by fruit\n\nn,fruit,kg\n1,fig,2.5\n2,açaí,0.25\n".as_bytes(),
        "Harvest,,\n,,\nn,fruit,kg\n1,fig,2.5\n2,açaí,0.25\n,,\n,,\n".as_bytes(),
        "# made today\n# by hand\nn,fruit,kg\n1,fig,2.5\n2,açaí,0.25\n".as_bytes(),
        "Harvest\nn;fruit;kg\n1;fig;2.5\n2;açaí;0.25\n".as_bytes(),
        "n,fruit,kg\n,,[kg]\n1,fig,2.5\n2,açaí,0.25\n".as_bytes(),
        "n,fruit,kg\r\n1,fig,2.5\r\n2,açaí,0.25\r\n,,\r\n,,\r\n".as_bytes(),
        "n,fruit,kg\r\n1,fig,2.5\r\n2,açaí,0.25\r\n\x1a".as_bytes(),
        "n\x01fruit\x01kg\n1\x01fig\x012.5\n2\x01açaí\x010.25\n".as_bytes(),
        "n, fruit, kg\n1, fig, 2.5\n2,\"açaí\", 0.25\n".as_bytes(),
        &utf16,
        &gzip(&utf16),
        &[gzip("n,fruit,kg\n1,fi"), gzip("g,2.5\n2,açaí,0.25\n")].concat(),
        &zstd::encode_all("n,fruit,kg\n1,fig,2.5\n2,açaí,0.25\n".as_bytes(), 0).unwrap(),
    ];
    for text in saved {
        println!("{}", String::from_utf8_lossy(text));
        reads(text, "n bigint, fruit string, kg double", &["1|fig|2.5", "2|açaí|0.25"]);
    }
}

#[test]
fn headers() {
    reads("1,fig\n2,kiwi\n", "_c0 bigint, _c1 string", &["1|fig", "2|kiwi"]);
    reads("fruit,colour\nfig,green\n", "fruit string, colour string", &["fig|green"]);
    reads("a,A,,b\n1,2,3,4\n", "a0 bigint, A1 bigint, _c2 bigint, b bigint", &["1|2|3|4"]);
    reads("land,2020,2021\nPeru,5,6\n", "land string, 2020 bigint, 2021 bigint", &["Peru|5|6"]);
    reads("Staff,,\na,b,c\nx,y,z\n", "a string, b string, c string", &["x|y|z"]);
    reads("a,b\n", "a string, b string", &[]);
    reads("note\ndry\nwet; cold\n", "note string", &["dry", "wet; cold"]);
    reads("a,b\n1,2\n,\n", "a bigint, b bigint", &["1|2", "NULL|NULL"]);
}

#[test]
fn no_row_that_could_be_data_is_dropped() {
    reads("a,b\n1,2\n,\n,\n", "a bigint, b bigint", &["1|2", "NULL|NULL", "NULL|NULL"]);
    reads("kg,cm\nlow,high\n3,4\n5,6\n", "kg string, cm string", &["low|high", "3|4", "5|6"]);
    reads("id,a,b\n,-,-\n2,3,4\n3,5,6\n", "id bigint, a string, b string", &["NULL|-|-", "2|3|4", "3|5|6"]);
    reads(",a\nx,none yet\ny,3\n", "_c0 string, a string", &["x|none yet", "y|3"]);
    reads("a|b,1\nc|d,2\n", "_c0 string, _c1 bigint", &["a|b|1", "c|d|2"]);
    reads("#TYPE Process\nname,path\na,b\n", "name string, path string", &["a|b"]);
    let scratch = Scratch::new();
    let two_tables = format!("id,name,n\n1,a,5\n2,b,6\n\nday,shop,sold,left\n{}", "2024-01-01,x,1,2\n".repeat(4));
    scratch.put("t.csv", two_tables).fails("FROM '@t.csv'", &["line 5", "skipRows"]);
    scratch.put("t.csv", "id,speed,heat\n,km/h,(°C)\n1,2,3\n2,3,4\n");
    assert_eq!(scratch.rows("DESCRIBE '@t.csv'")[1..], ["speed|bigint|unit km/h", "heat|bigint|unit (°C)"]);
    scratch.rows("COPY (VALUES (1, 2), (NULL, NULL), (NULL, NULL)) TO '@windows.csv' (lineSep '\\r\\n')");
    assert_eq!(scratch.rows("SELECT count(*) FROM '@windows.csv'"), ["3"]);
}

#[test]
fn describe_tells_what_was_detected() {
    let scratch = Scratch::new();
    scratch.put("t.csv", "Sales\r\n\r\nday;sum\r\n31.01.2024;1,5\r\n");
    let expected =
        ["day|date|file: separator ';', a header, values from line 4; day first", "sum|double|decimal comma"];
    assert_eq!(scratch.rows("DESCRIBE '@t.csv'"), expected);
}

#[test]
fn inference_changes_no_value() {
    let columns: &[(&[&str], &str, &[&str])] = &[
        (&["1", "NA", "", "null"], "bigint", &["1", "NULL", "NULL", "NULL"]),
        (&["NA", "EU"], "string", &[]),
        (&["007", "12"], "string", &[]),
        (&["+4930123456", "5"], "string", &[]),
        (&["12E3", "15E7"], "string", &[]),
        (&["9223372036854775808", "1"], "decimal(38,0)", &[]),
        (&["9007199254740993", "0.5"], "decimal(38,1)", &["9007199254740993.0", "0.5"]),
        (&["0.1234567890123456789"], "decimal(38,19)", &[]),
        (&["0.30000000000000004", "NaN", "-inf"], "double", &["0.30000000000000004", "NaN", "-Infinity"]),
        (&["1000000000000000000000000000000000000001"], "string", &[]),
        (&["1e999"], "string", &[]),
        (&["1,234.5", "(2.50)", "−1"], "double", &["1234.5", "-2.5", "-1.0"]),
        (&["1.234,5", "1 000,25"], "double", &["1234.5", "1000.25"]),
        (&["1,234", "2,500"], "string", &[]),
        (&["TRUE", "false"], "boolean", &["true", "false"]),
        (&["2024-02-29", "2024/3/1", "4 Mar 2024"], "date", &["2024-02-29", "2024-03-01", "2024-03-04"]),
        (&["2023-02-29"], "string", &[]),
        (&["01/02/2024", "03/04/2024"], "string", &[]),
        (&["01.02.2024", "13.04.2024"], "date", &["2024-02-01", "2024-04-13"]),
        (&["1/2/2024 1:05 PM", "4/13/2024"], "timestamp", &["2024-01-02 13:05:00", "2024-04-13 00:00:00"]),
        (&["2024-01-02T03:04:05.25+01:00"], "timestamp", &["2024-01-02 02:04:05.25"]),
        (&["2024-01-02 03:04:05.123456789"], "string", &[]),
    ];
    for &(cells, ty, values) in columns {
        let text: String = cells.iter().map(|cell| format!("{cell};1\n")).collect();
        let rows: Vec<String> =
            if values.is_empty() { cells } else { values }.iter().map(|it| format!("{it}|1")).collect();
        reads(
            format!("v;n\n{text}"),
            &format!("v {ty}, n bigint"),
            &rows.iter().map(String::as_str).collect::<Vec<_>>(),
        );
    }
    reads("a;b\n1.250;0,5\n", "a bigint, b double", &["1250|0.5"]);
    reads("a;b\n1,250;0.5\n", "a bigint, b double", &["1250|0.5"]);
    reads("a;b\n1,250;0,5\n", "a double, b double", &["1.25|0.5"]);
    reads(
        "a;b;c\n10.100.100.100;612 345 678;2,5\n",
        "a string, b string, c double",
        &["10.100.100.100|612 345 678|2.5"],
    );
    reads("a;b\n1.234.567;5\n", "a string, b bigint", &["1.234.567|5"]);
    reads("a;b\n1.250;5\n", "a double, b bigint", &["1.25|5"]);
    reads("a,b\n\"1,2\",1\n", "a string, b bigint", &["1,2|1"]);
}

#[test]
fn quotes() {
    let schema = "s string, n bigint";
    reads("s,n\n\"a \"\"long\"\" one, too\",1\n\"\",2\n,3\n", schema, &["a \"long\" one, too|1", "|2", "NULL|3"]);
    reads("s,n\n3\" nail,1\n\"3\" nail,2\n\"a \"b\" c\",3\n", schema, &["3\" nail|1", "\"3\" nail|2", "a \"b\" c|3"]);
    reads("s,n\n\"say \\\"hi\\\", then\",1\n", schema, &["say \"hi\", then|1"]);
    reads("\"a,\\\"b\\\"\",1\nc,2\n", "_c0 string, _c1 bigint", &["a,\"b\"|1", "c|2"]);
    reads("s,n\n\"C:\\data\\\",1\n", schema, &["C:\\data\\|1"]);
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    let scratch = Scratch::new();
    let cases: [(&[u8], &[&str]); 6] = [
        (b"a,b\r\n1,2\r\n\r\n3,4,5\r\n6,7\r\n", &["line 4", "3 fields", "3,4,5"]),
        (b"a,b\n\"x\ny\",2\n3\n4,5\n", &["line 4", "1 field"]),
        (b"a,b\n1,\"open\n2,\"closed\"\n3,x\n", &["line 2", "not closed"]),
        (b"a,b\n1,x\n2,caf\xe9\n", &["line 3", "encoding"]),
        (b"a\0,\0b\0\n\0", &["line 1", "encoding"]),
        (&gzip("a,b\n1,2\n")[..20], &["cut off"]),
    ];
    for (text, words) in cases {
        scratch.put("bad.csv", text).fails("SELECT count(*) FROM '@bad.csv'", &[&["bad.csv"], words].concat());
    }
    let long = format!("a,b\n{}", with_late_line("1,~\n", "3\n"));
    for content in [gzip(&long), long.into_bytes()] {
        scratch.put("long.csv", content).fails("SELECT sum(a) FROM '@long.csv'", &["long.csv", "line 6252"]);
    }
    scratch.put("empty.csv", "").fails("SELECT * FROM '@empty.csv'", &["UNABLE_TO_INFER_SCHEMA", "empty.csv"]);
}

#[test]
fn a_row_of_totals_is_not_counted_twice() {
    let scratch = Scratch::new();
    scratch.put("t.csv", "id,kg\n1,2\n2,3\nTotal,5\n").fails("SELECT sum(kg) FROM '@t.csv'", &["line 4", "totals"]);
    let view = |option| scratch.view(&format!("USING csv OPTIONS (path '@t.csv', {option})"));
    assert_eq!(view("mode 'dropMalformed'").rows("SELECT sum(id), sum(kg) FROM t"), ["3|5"]);
    assert_eq!(view("header true").rows("SELECT max(id), sum(kg) FROM t"), ["Total|10"]);
    reads("firm,rank\nShell,1\nTotal,2\n", "firm string, rank bigint", &["Shell|1", "Total|2"]);
}

#[test]
fn options() {
    let scratch = Scratch::new();
    scratch.put("t.dat", b"x\n% note\n'a::b'::-9::02|01|2024\ncaf\xe9::7::\n");
    scratch.view(
        "USING csv OPTIONS (path '@t.dat', sep '::', quote \"'\", comment '%', skipRows 1, header false, nullValue '-9', \
         dateFormat 'dd|MM|yyyy', encoding 'latin1', inferSchema true)",
    );
    assert_eq!(scratch.schema("t"), "_c0 string, _c1 int, _c2 date");
    assert_eq!(scratch.rows("FROM t"), ["a::b|NULL|2024-01-02", "café|7|NULL"]);

    scratch.put("t.csv", "a,b\n007,1.005\nx,2\n3\n");
    let view =
        |columns: &str, options: &str| scratch.view(&format!("{columns} USING csv OPTIONS (path '@t.csv', {options})"));
    let declared = "(a INT, b DECIMAL(5,2), _corrupt_record STRING)";
    view(declared, "header true").fails("FROM t", &["t.csv", "line 4"]);
    assert_eq!(view(declared, "mode 'permissive'").rows("FROM t"), ["7|1.01|NULL", "NULL|2.00|x,2", "3|NULL|3"]);
    assert_eq!(view(declared, "mode 'dropMalformed'").rows("FROM t"), ["7|1.01|NULL"]);
    assert_eq!(view("", "mode 'dropMalformed', inferSchema false").schema("t"), "a string, b string");
    scratch.fails("CREATE TEMP VIEW u USING csv OPTIONS (path '@t.csv', heder true)", &["`heder`", "`header`"]);
    scratch.put("t.csv", "a,b\nx,2\n");
    view(declared, "header true").fails("FROM t", &["line 2", "`x`", "INT"]);
}

#[test]
fn a_late_row_changes_the_guess() {
    let scratch = Scratch::new();
    let cases = [
        ("~,2\n", "a,0.5\n", "sum(b), typeof(sum(b))", "20000.5|double"),
        ("~,2\n", "a,007\n", "min(b), count(b)", "007|10001"),
        ("~,\n", "1,5\n", "max(b), typeof(max(b))", "5|bigint"),
        ("~,01/02/2024\n", "1,13/02/2024\n", "min(b)", "2024-02-01"),
        ("~,x\n", "1,\"z \\\"q\\\", r\"\n", "max(b)", "z \"q\", r"),
        ("~,2,\n", "1,2,late\n", "count(b)", "10001"),
    ];
    for (line, late, select, expected) in cases {
        let text = format!("a,b\n{}", with_late_line(line, late));
        let content = if select.starts_with("sum") { gzip(&text) } else { text.into_bytes() };
        assert_eq!(scratch.put("t.csv", content).rows(&format!("SELECT {select} FROM '@t.csv'")), [expected]);
    }
    let rows =
        scratch.put("t.csv", format!("a,b\n{}", with_late_line("~,7\n", "a,0.5\n"))).rows("SELECT b FROM '@t.csv'");
    assert_eq!((rows.len(), &*rows[0], &*rows[6250]), (10_001, "7.0", "0.5"));

    scratch
        .put("t.csv", with_late_line("~,x\n", "a,\"z \\\"q\\\"\"\n"))
        .view("(a STRING, b STRING) USING csv OPTIONS (path '@t.csv')");
    assert_eq!(scratch.rows("SELECT max(b) FROM t"), ["z \"q\""]);
}

/// The `csv` crate writes fields that look like rows, some longer than a block.
#[test]
fn records_cross_the_splits_between_workers() {
    let scratch = Scratch::new();
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut writer, mut expected) = (::csv::Writer::from_writer(Vec::new()), Vec::new());
        writer.write_record(["id", "note"]).unwrap();
        let parts = ["word", "\n7,row", "\r\n", ",", "\"", ",\"x", "é", " "];
        for id in 0..6000 {
            let count = if seed % 2 == 1 && id == 4000 { 130_000 } else { random.usize(..70) };
            let note: String = (0..count).map(|_| parts[random.usize(..if seed == 0 { 3 } else { 8 })]).collect();
            writer.write_record([id.to_string(), format!("<{note}")]).unwrap();
            expected.push(format!("{id}|{}", crc32fast::hash(format!("<{note}").as_bytes())));
        }
        let text = writer.into_inner().unwrap();
        scratch.put("t.csv", if seed == 3 { gzip(text) } else { text });
        assert!(scratch.rows("SELECT id, crc32(note) FROM '@t.csv'") == expected, "seed {seed}");
    }
}

#[test]
fn damaged_text_never_panics() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let parts =
        ["a", "1", "-", ".", ",", ";", "\"", "\\", "\n", "\r", " ", "é", "2024-01-01", "{", "}", "[", "]", "\"k\":"];
    for _ in 0..150 {
        let text: String = (0..random.usize(..30)).map(|_| parts[random.usize(..parts.len())]).collect();
        scratch.put("t", &text);
        for (format, mode) in [("csv", "failfast"), ("csv", "permissive"), ("json", "failfast"), ("json", "permissive")]
        {
            let frame = scratch.session.read().format(format).option("mode", mode).load(scratch.path("t"));
            let error = frame.and_then(|frame| crate::common::lines(&frame)).err();
            assert!(error.is_none_or(|error| error.class() != "INTERNAL_ERROR"), "{format} {mode} {text:?}");
        }
    }
}

#[test]
fn text_has_a_row_for_each_line() {
    let scratch = Scratch::new();
    assert_eq!(scratch.put("t.txt", "a,\"b\r\n\nc").rows("SELECT value FROM '@t.txt'"), ["a,\"b", "", "c"]);
    assert_eq!(
        scratch.view("USING text OPTIONS (path '@t.txt', wholeText true)").rows("SELECT len(value) FROM t"),
        ["8"]
    );
    assert_eq!(
        scratch.put("t.txt", "abcde\r\n".repeat(90_000)).rows("SELECT count(*), min(value) FROM '@t.txt'"),
        ["90000|abcde"]
    );
}

/// Runs of short numbers are read by vector instructions, which must refuse all that is not plain.
#[test]
fn numbers_agree_with_the_standard_library() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    let mut number = |most_places: usize| {
        let whole = random.u64(..10u64.pow(random.clone().u32(1..=9)));
        let fraction: String = (0..random.usize(..=most_places)).map(|_| random.digit(10)).collect();
        let sign = ["", "-"][random.usize(..2)];
        format!("{sign}{}{}{fraction}", whole / 10u64.pow(random.u32(..7)), if fraction.is_empty() { "" } else { "." })
    };
    let rows: Vec<[String; 2]> = (0..5000).map(|_| [number(0), number(4)]).collect();
    let text: String = rows.iter().map(|[integer, double]| format!("{integer},{double}\r\n")).collect();
    let read = scratch.put("t.csv", format!("a,b\r\n{text}")).rows("FROM '@t.csv'");
    assert_eq!(read.len(), rows.len());
    for (row, [integer, double]) in read.iter().zip(&rows) {
        let bits = |text: &str| text.parse::<f64>().unwrap().to_bits();
        let (a, b) = row.split_once('|').unwrap();
        assert_eq!(
            (a.parse::<i64>().unwrap(), bits(b)),
            (integer.parse().unwrap(), bits(double)),
            "{integer},{double}"
        );
    }
    for odd in ["-", ".", "-.", "1.2.3", "1..2", "1-2", "--1", "1:2", "1/2", "1é", "1 2"] {
        scratch.put("t.csv", format!("a\n7\n{odd}\n{}", "7\n".repeat(70)));
        for ty in ["BIGINT", "DOUBLE"] {
            scratch.view(&format!("(a {ty}) USING csv OPTIONS (path '@t.csv')")).fails("FROM t", &["line 3", odd]);
        }
    }
    scratch.put("t.csv", format!("a,b\n{}", with_late_line("7.5,~\n", "-01.5,x\n")));
    assert_eq!(scratch.rows("SELECT min(a) FROM '@t.csv'"), ["-01.5"]);
}
