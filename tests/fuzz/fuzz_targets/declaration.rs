//! A plugin's declaration: what is accepted names no Secret and no other path, and reads back.
#![no_main]

use berth_abi::declaration::{Declaration, MAX_READS, Needs, OwnedKind, encode};

fn check(section: &[u8]) {
    let Ok(declaration) = Declaration::parse(section) else { return };
    assert!(declaration.reads.len() <= MAX_READS);
    for read in &declaration.reads {
        let path = format!("{}/{}", read.api_version, read.resource);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-".contains(c);
        assert!(path.split('/').all(|step| !step.is_empty() && !step.starts_with('.') && step.chars().all(is_plain)));
        assert!(path.split('/').count() <= 3 && path != "v1/secrets");
    }
    let reads = Vec::from_iter(declaration.required_reads().map(OwnedKind::as_kind));
    let needs = Needs {
        abilities: &[],
        optional_reads: &Vec::from_iter(declaration.optional_reads.iter().map(OwnedKind::as_kind)),
        writes: &Vec::from_iter(declaration.writes.iter().map(OwnedKind::as_kind)),
        evict_any_priority: declaration.evicts_any_priority,
        pod_document: !declaration.omits_pod_document,
        devices: declaration.reads_devices,
    };
    let (bytes, len) = encode::<{ 80 << 10 }>(declaration.hooks, declaration.events, &reads, needs);
    assert_eq!(Declaration::parse(&bytes[..len]), Ok(declaration));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    check(&[b"abi 1\nhook Filter\n", bytes].concat());
});
