//! What we write, both we and the library read back.

use fastrand::Rng;

use super::data::{assert_same, register, table};
use crate::common::{rows, session};

#[test]
fn written_files_hold_the_same_values() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    for seed in 0..16 {
        let (random, path) = (&mut Rng::with_seed(seed), folder.path().join(format!("{seed}.parquet")));
        let count = if seed == 0 { 34_000 } else { random.choice([1, 65, 258, 2000]).unwrap() };
        session.create_data_frame([table(random, count)]).unwrap().create_or_replace_temp_view("source").unwrap();
        let codec = ["snappy", "zstd", "none", "gzip", "lz4_raw"][seed as usize % 5];
        let copy =
            format!("COPY (SELECT * FROM source) TO '{}' (FORMAT parquet, COMPRESSION '{codec}')", path.display());
        rows(&session, &copy).unwrap();
        register(&session, &path);
        assert_same(&session, "SELECT * FROM {}", ["theirs", "source"], seed);
        assert_same(&session, "SELECT * FROM {}", ["ours", "source"], seed);
        // The statistics must admit the least and the greatest value.
        for column in ["i8", "i64", "f32", "f64", "d7", "text"] {
            let ends =
                rows(&session, &format!("SELECT min({column}), max({column}), typeof(min({column})) FROM source"));
            let ends = ends.unwrap().remove(0);
            let (ends, ty) = ends.rsplit_once('\t').unwrap();
            for end in ends.split('\t') {
                let query = format!("SELECT count(*) FROM {{}} WHERE {column} = try_cast('{end}' AS {ty})");
                assert_same(&session, &query, ["ours", "source"], seed);
            }
        }
    }
}

#[test]
fn intervals_and_times_keep_their_types() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let source =
        "SELECT INTERVAL '14' MONTH AS `a\"b`, INTERVAL '1 02' DAY TO HOUR AS gap, TIME '01:02:03.000004' AS t";
    for codec in ["snappy", "brotli"] {
        let path = folder.path().join(format!("{codec}.parquet"));
        rows(&session, &format!("COPY ({source}) TO '{}' (FORMAT parquet, COMPRESSION '{codec}')", path.display()))
            .unwrap();
        let query = "SELECT *, typeof(`a\"b`), typeof(gap) FROM";
        let read_back = rows(&session, &format!("{query} '{}'", path.display())).unwrap();
        assert_eq!(read_back, rows(&session, &format!("{query} ({source})")).unwrap());
    }
}
