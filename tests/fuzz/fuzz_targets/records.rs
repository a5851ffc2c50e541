//! A call frame's records: decoding ends, stops at an error, and agrees with encoding.
#![no_main]

use berth_abi::frame::{put_record, records};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let decoded = Vec::from_iter(records(bytes));
    assert!(decoded.len() <= bytes.len().div_ceil(8));
    assert!(decoded.iter().rev().skip(1).all(Result::is_ok));
    let mut known = Vec::new();
    let mut again = Vec::new();
    for record in decoded.into_iter().flatten() {
        if let Some(tag) = record.tag {
            put_record(&mut again, tag, &record.fields);
            known.push(Ok(record));
        }
    }
    assert_eq!(Vec::from_iter(records(&again)), known);
});
