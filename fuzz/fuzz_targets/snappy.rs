//! Any bytes as a Snappy block. The decoder must agree with the `snap` crate, and write only to its output.

#![no_main]

use libfuzzer_sys::fuzz_target;

#[allow(dead_code, unfulfilled_lint_expectations)]
#[path = "../../src/formats/parquet/snappy.rs"]
mod snappy;
#[allow(dead_code)]
#[path = "../../src/formats/parquet/thrift.rs"]
mod thrift;

const MARGIN: [u8; 256] = [0xa5; 256];

fn check(block: &[u8]) {
    let Some(len) = snap::raw::decompress_len(block).ok().filter(|&len| len <= 1 << 20) else { return };
    let expected = snap::raw::Decoder::new().decompress_vec(block).ok();
    let mut bytes = [&MARGIN[..], &vec![0; len], &MARGIN].concat();
    let output = &mut bytes[MARGIN.len()..][..len];
    let found = snappy::decompress(block, output).map(|()| output.to_vec());
    assert_eq!(found, expected);
    assert!(bytes.starts_with(&MARGIN) && bytes.ends_with(&MARGIN));
    if let Some(literal) = snappy::lone_literal(block, len) {
        assert_eq!(Some(&block[literal]), expected.as_deref());
    }
}

fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    check(&snap::raw::Encoder::new().compress_vec(bytes).unwrap());
});
