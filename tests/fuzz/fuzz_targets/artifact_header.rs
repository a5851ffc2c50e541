//! An artifact's file: only a right checksum passes, and the code is what precedes it.
#![no_main]

use berth_aot_cache::Header;
use sha2::{Digest, Sha256};

fn check(file: &[u8]) {
    if let Ok((_, code)) = Header::split(file) {
        let (body, checksum) = file.split_at(file.len() - 32);
        assert!(body.ends_with(code) && Sha256::digest(body)[..] == *checksum);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    // No fuzzer guesses a checksum, so the input is also tried as the header of a sealed file.
    let mut file = [b"BERTHAOT", &(bytes.len() as u32).to_le_bytes()[..], bytes, b"code"].concat();
    file.extend(Sha256::digest(&file));
    assert!(Header::split(&file).ok().is_none_or(|(_, code)| code == b"code"));
    file[12 + bytes.len()] ^= 1;
    assert!(Header::split(&file).is_err());
});
