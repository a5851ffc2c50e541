//! The snapshot's memory, as a guest's mapping shows it.

use std::os::unix::fs::MetadataExt;

use berth_snapshot::{Access, SEGMENT, Snapshot};

/// Every segment, whoever may see it.
pub fn all_bytes(snapshot: &Snapshot) -> Vec<u8> {
    let mut bytes = vec![0; snapshot.segments() * SEGMENT];
    snapshot.file().read_exact_at(&mut bytes, 0).unwrap();
    bytes
}

/// How often `text` occurs in the segments that a guest is given.
pub fn count_visible(snapshot: &Snapshot, access: Access<'_>, text: &str) -> usize {
    let mut visible = Vec::new();
    for (index, segment) in all_bytes(snapshot).chunks(SEGMENT).enumerate() {
        if snapshot.is_visible(index, access) {
            visible.extend_from_slice(segment);
        }
    }
    String::from_utf8_lossy(&visible).matches(text).count()
}

/// The memory that the kernel holds for the snapshot.
pub fn resident_bytes(snapshot: &Snapshot) -> usize {
    snapshot.file().metadata().unwrap().blocks() as usize * 512
}
