//! Mapping the snapshot's file gives no way to change the snapshot.
#![allow(unsafe_code)]

use berth_snapshot::{SEGMENT, Snapshot};
use memmap2::MmapMut;
use rustix::mm::ProtFlags;

use crate::add_node;
use crate::mapped::all_bytes;

#[test]
fn a_write_through_a_mapping_does_not_reach_the_snapshot() {
    let mut snapshot = Snapshot::new().unwrap();
    let node = add_node(&mut snapshot, "n");
    let before = all_bytes(&snapshot);

    let mut mapping = MmapMut::map_anon(snapshot.segments() * SEGMENT).unwrap();
    let writable = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the pages are this test's own, and the snapshot does not change while they are mapped.
    unsafe { snapshot.file().map_private(mapping.as_mut_ptr().cast(), 0..snapshot.segments(), writable) }.unwrap();
    assert!(*mapping == before);
    mapping.fill(0xff);

    assert!(all_bytes(&snapshot) == before);
    assert_eq!(snapshot.cluster().node_at(node).name(), "n");
}
