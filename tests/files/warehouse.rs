use std::fs;
use std::path::Path;

use zeolite::Session;

use super::Scratch;
use crate::common::rows;

impl Scratch {
    /// Starts a new session on the warehouse `w`.
    fn reopen(&mut self) -> &Scratch {
        self.session = Session::with_warehouse(self.path("w")).unwrap();
        self.session.set("spark.sql.session.timeZone", "UTC").unwrap();
        self
    }

    fn run(&self, script: &str) {
        script.split(';').for_each(|statement| _ = self.rows(statement));
    }
}

/// What made `warehouse-v1`.
const SAMPLE: &str = "
    CREATE DATABASE shop COMMENT 'a \"small\" one';
    CREATE TABLE shop.items (id INT NOT NULL, code CHAR(3) DEFAULT 'n/a' COMMENT 'padded', price DECIMAL(6,2),
        tags MAP<STRING, ARRAY<STRUCT<`a b`: DATE>>>, shelf INT) PARTITIONED BY (shelf) TBLPROPERTIES ('owner' = 'sales');
    INSERT INTO shop.items VALUES (1, 'ab', 2.50, map('k', array(struct(DATE'2024-02-29'))), 7);
    INSERT INTO shop.items (id, price, shelf) VALUES (2, 10, 8);
    CREATE FUNCTION shop.gross(net DECIMAL(6,2), rate INT DEFAULT 20) RETURN net * (100 + rate);
    CREATE VIEW cheap AS SELECT id, shop.gross(price) AS cents FROM shop.items WHERE price < 5";

fn check_sample(scratch: &Scratch) {
    let items = ["1|ab |2.50|{\"k\":[{\"a b\":2024-02-29}]}|7", "2|n/a|10.00|NULL|8"];
    assert_eq!(scratch.rows("FROM shop.items"), items);
    assert_eq!(scratch.rows("FROM cheap"), ["1|300.00"]);
    assert_eq!(scratch.rows("SHOW PARTITIONS shop.items"), ["shelf=7", "shelf=8"]);
    assert_eq!(scratch.rows("SHOW TBLPROPERTIES shop.items"), ["owner|sales"]);
    assert!(scratch.rows("DESCRIBE shop.items").contains(&"code|char(3)|padded".to_string()));
    assert!(scratch.try_rows("INSERT INTO shop.items (price) VALUES (1)").is_err());
}

#[test]
fn definitions_and_rows_last() {
    let mut scratch = Scratch::new();
    scratch.reopen().put("files/f.csv", "a\n1\n").run(SAMPLE);
    scratch.run("CREATE TEMP VIEW passing AS SELECT 1");
    scratch.session.register_folder(scratch.path("files")).unwrap();
    scratch.run("CREATE TABLE copy AS FROM f");
    check_sample(scratch.reopen());
    assert_eq!(scratch.rows("SHOW TABLES").len(), 2);
    assert_eq!(scratch.rows("FROM copy"), ["1"]);
}

#[test]
fn the_first_version_can_be_read() {
    let (mut scratch, sample) = (Scratch::new(), Path::new("tests/files/warehouse-v1"));
    for file in crate::common::files(sample, "parquet").into_iter().chain([sample.join("catalog.json")]) {
        scratch.put(&format!("w/{}", file.strip_prefix(sample).unwrap().display()), fs::read(&file).unwrap());
    }
    check_sample(scratch.reopen());
}

#[test]
fn a_later_or_damaged_catalog_is_left_alone() {
    let scratch = Scratch::new();
    for (text, words) in [("{\"version\": 2}", "later release"), ("{\"version\": 1, \"data", "damaged")] {
        let error = Session::with_warehouse(scratch.put("w/catalog.json", text).path("w")).unwrap_err();
        assert!(error.message().contains(words), "{error}");
        assert_eq!(fs::read_to_string(scratch.path("w/catalog.json")).unwrap(), text);
    }
}

#[test]
fn changes_to_rows() {
    let mut scratch = Scratch::new();
    scratch.reopen().run(
        "CREATE TABLE t PARTITIONED BY (k) AS SELECT id % 2 AS k, id FROM range(4);
         INSERT OVERWRITE t PARTITION (k = 1) SELECT id * 10 FROM t WHERE k = 1;
         ALTER TABLE t ADD COLUMN note STRING DEFAULT 'old';
         ALTER TABLE t RENAME TO u",
    );
    scratch.fails("INSERT INTO u SELECT 1 / (2 - id), '', 0 FROM range(3)", &["DIVIDE_BY_ZERO"]);
    assert_eq!(scratch.reopen().rows("FROM u ORDER BY id"), ["0|old|0", "2|old|0", "10|old|1", "30|old|1"]);

    let open = scratch.session.table("u").unwrap();
    scratch.run("DROP TABLE u");
    assert_eq!(open.count().unwrap(), 4);
    drop(open);
    // A process that another test is starting can hold our locks for a moment. The next statement then tries again.
    let is_cleared = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        scratch.run("SELECT 1");
        fs::read_dir(scratch.path("w/data")).unwrap().count() == 0
    };
    assert!((0..200).any(is_cleared));
}

#[test]
fn an_external_table_keeps_its_files() {
    let mut scratch = Scratch::new();
    scratch.reopen().run("CREATE TABLE a (n INT, k STRING) USING csv OPTIONS (sep '|', mode 'permissive') PARTITIONED BY (k) LOCATION '@a'");
    scratch.run("INSERT INTO a VALUES (1, '07'); INSERT INTO a PARTITION (k = 'x') VALUES (2)");
    scratch.run("CREATE TABLE b LOCATION '@b' AS FROM a; INSERT OVERWRITE b SELECT n + 10, k FROM b");
    assert_eq!(scratch.reopen().rows("FROM a"), ["1|07", "2|x"]);
    scratch.run("DROP TABLE b");
    assert_eq!(scratch.rows("FROM '@b'"), ["11|07", "12|x"]);
}

#[test]
fn sessions_side_by_side_lose_no_write() {
    let mut scratch = Scratch::new();
    scratch.reopen().run("CREATE TABLE log (n INT); CREATE TABLE counter AS SELECT 0 AS n");
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                let session = Session::with_warehouse(scratch.path("w")).unwrap();
                for _ in 0..8 {
                    rows(&session, "INSERT INTO log VALUES (1)").unwrap();
                    rows(&session, "INSERT OVERWRITE counter SELECT n + 1 FROM counter").unwrap();
                    assert_eq!(rows(&session, "FROM counter").unwrap().len(), 1);
                }
            });
        }
    });
    assert_eq!(scratch.rows("SELECT sum(n), (FROM counter) FROM log"), ["24|24"]);
}
