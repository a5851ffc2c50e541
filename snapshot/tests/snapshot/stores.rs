//! What plugins' stores may cost.

use std::collections::BTreeMap;

use berth_snapshot::{MAX_STORE_BYTES, MAX_STORE_VALUE, SEGMENT, Snapshot};

#[test]
fn a_store_refuses_writes_past_its_limits_and_recovers() {
    let mut snapshot = Snapshot::new().unwrap();
    let store = snapshot.store("a");
    let other = snapshot.store("b");
    let value = vec![0; MAX_STORE_VALUE - 3];
    assert!(snapshot.write_store(store, "four", Some(&value)).is_err());
    let written =
        (0..999).take_while(|n| snapshot.write_store(store, &format!("{n:03}"), Some(&value)).is_ok()).count();
    assert_eq!(written, MAX_STORE_BYTES / MAX_STORE_VALUE - 1);
    snapshot.write_store(other, "new", Some(&value)).unwrap();
    snapshot.write_store(store, "000", Some(&value)).unwrap();
    snapshot.write_store(store, "000", None).unwrap();
    snapshot.write_store(store, "new", Some(&value)).unwrap();
}

#[test]
fn values_of_ever_new_sizes_take_bounded_room_and_none_is_lost() {
    let mut snapshot = Snapshot::new().unwrap();
    let mut model = BTreeMap::new();
    let store = snapshot.store("a");
    let other = snapshot.store("b");
    let mut len = 8 << 10;
    while len < MAX_STORE_VALUE - 99 {
        // Each round leaves a key behind, and the neighbour keeps the segments from being adjacent.
        for number in 0..(MAX_STORE_BYTES * 3 / 4 / MAX_STORE_VALUE) {
            let key = if number == 0 { len } else { number }.to_string();
            let value = vec![number as u8; len];
            snapshot.write_store(store, &key, Some(&value)).unwrap();
            model.insert(key, value);
        }
        snapshot.write_store(other, &len.to_string(), Some(&[7; 60_000])).unwrap();
        let expected = model.iter().map(|(key, value)| (key.as_str(), value.as_slice()));
        assert!(BTreeMap::from_iter(snapshot.cluster().store_at(store).iter()).into_iter().eq(expected), "{len}");
        len += len / 8;
    }
    assert!(snapshot.segments() <= 56, "{}", snapshot.segments());
    assert!(snapshot.cluster().store_at(other).iter().all(|(_, value)| value == [7; 60_000]));
}

#[test]
fn a_new_store_gets_the_room_of_a_released_one_and_none_of_its_contents() {
    let mut snapshot = Snapshot::new().unwrap();
    let mut usage = Vec::new();
    for round in 0..3 {
        let store = snapshot.store(&format!("name-{round}"));
        assert_eq!(snapshot.cluster().store_at(store).iter().count(), 0);
        // Enough keys for a table of several segments.
        for number in 0..70_000 {
            snapshot.write_store(store, &number.to_string(), Some(&[1; 99])).unwrap();
        }
        assert_eq!(snapshot.cluster().store_at(store).get("69999"), Some(&[1; 99][..]));
        snapshot.release_store(store);
        usage.push((store, snapshot.segments(), snapshot.live_bytes()));
    }
    assert_eq!(usage, [usage[0]; 3]);
    let mut bytes = vec![0; snapshot.segments() * SEGMENT];
    snapshot.file().read_exact_at(&mut bytes, 0).unwrap();
    assert!(bytes[SEGMENT * 2..].iter().all(|byte| *byte == 0));
}
