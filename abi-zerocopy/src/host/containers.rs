//! Changing the snapshot's lists and maps.

use super::arena::{Area, Arena};
use crate::layout::{Entry, Item, List, Map, Slot, hash};
use crate::region::Handle;

impl Arena {
    /// Counts `handle` once more. A null list is created; the result replaces `list`.
    #[must_use]
    pub fn list_add(&mut self, area: Area, list: Handle<List>, handle: u32) -> Handle<List> {
        let list = if list.is_null() { self.allocate(area, 1) } else { list };
        let mut header = *self.region().get(list);
        match self.region().items(list).binary_search_by_key(&handle, |item| item.handle) {
            Ok(at) => self.slice_mut(header.items, header.len)[at].count += 1,
            Err(at) => {
                if header.len == header.capacity {
                    let capacity = (header.capacity * 2).max(2);
                    header.items = self.reallocate(area, header.items, header.capacity, capacity);
                    header.capacity = capacity;
                }
                header.len += 1;
                let items = self.slice_mut(header.items, header.len);
                items.copy_within(at..items.len() - 1, at + 1);
                items[at] = Item { handle, count: 1 };
                *self.get_mut(list) = header;
            }
        }
        list
    }

    /// Counts `handle` once less. An emptied list is released; the result replaces `list`.
    #[must_use]
    pub fn list_remove(&mut self, list: Handle<List>, handle: u32) -> Handle<List> {
        let Ok(at) = self.region().items(list).binary_search_by_key(&handle, |item| item.handle) else {
            return list;
        };
        let header = *self.region().get(list);
        let items = self.slice_mut(header.items, header.len);
        items[at].count -= 1;
        if items[at].count == 0 {
            items.copy_within(at + 1.., at);
            self.get_mut(list).len -= 1;
            if header.len == 1 {
                self.release_list(list);
                return Handle::NULL;
            }
        }
        list
    }

    pub fn release_list(&mut self, list: Handle<List>) {
        let header = *self.region().get(list);
        self.release(header.items, header.capacity);
        self.release(list, 1);
    }

    pub fn reallocate<T: Copy>(&mut self, area: Area, old: Handle<T>, len: u32, capacity: u32) -> Handle<T> {
        let (values, new) = (self.region().slice(old, len).to_vec(), self.allocate(area, capacity));
        self.slice_mut(new, len).copy_from_slice(&values);
        self.release(old, len);
        new
    }

    /// The entry for `key`, created with zeros if there is none.
    pub fn entry(&mut self, map: Handle<Map>, key: &[u8]) -> Handle<Entry> {
        if let Some(entry) = self.region().find(map, key) {
            return entry;
        }
        let (area, old) = (self.area_of(map), *self.region().get(map));
        if old.len * 2 >= old.capacity {
            let slots = self.region().slots(map).to_vec();
            let capacity = (old.capacity * 2).max(8);
            *self.get_mut(map) = Map { slots: self.allocate(area, capacity), capacity, len: 0 };
            slots.into_iter().filter(|slot| !slot.entry.is_null()).for_each(|slot| self.put_slot(map, slot));
            self.release(old.slots, old.capacity);
        }
        let len = (size_of::<Entry>() + key.len()) as u32;
        let start = self.allocate::<u8>(area, len);
        self.slice_mut(start, len)[size_of::<Entry>()..].copy_from_slice(key);
        let entry = Handle::<Entry>::at(start.0);
        self.get_mut(entry).key_len = key.len() as u32;
        self.put_slot(map, Slot { hash: hash(key), entry });
        entry
    }

    fn put_slot(&mut self, map: Handle<Map>, slot: Slot) {
        let header = self.get_mut(map);
        header.len += 1;
        let Map { slots, capacity, .. } = *header;
        let (slots, mask) = (self.slice_mut(slots, capacity), capacity as usize - 1);
        let mut at = slot.hash as usize & mask;
        while !slots[at].entry.is_null() {
            at = (at + 1) & mask;
        }
        slots[at] = slot;
    }

    /// Releases an entry of `map`. What its fields point at is the caller's to release.
    pub fn remove_entry(&mut self, map: Handle<Map>, entry: Handle<Entry>) {
        let key = self.region().key(entry);
        let (start, len) = (hash(key) as usize, (size_of::<Entry>() + key.len()) as u32);
        let header = self.get_mut(map);
        header.len -= 1;
        let Map { slots, capacity, .. } = *header;
        let (slots, mask) = (self.slice_mut(slots, capacity), capacity as usize - 1);
        let mut hole = start & mask;
        while slots[hole].entry.0 != entry.0 {
            hole = (hole + 1) & mask;
        }
        // Shift later slots back, so that lookups need no tombstones.
        let mut at = (hole + 1) & mask;
        while !slots[at].entry.is_null() {
            if at.wrapping_sub(slots[at].hash as usize) & mask >= at.wrapping_sub(hole) & mask {
                slots[hole] = slots[at];
                hole = at;
            }
            at = (at + 1) & mask;
        }
        slots[hole] = Slot::default();
        self.release(Handle::<u8>::at(entry.0), len);
    }

    /// Takes a counted use of the entry for `key`.
    pub fn acquire(&mut self, map: Handle<Map>, key: &[u8]) -> Handle<Entry> {
        let entry = self.entry(map, key);
        self.get_mut(entry).uses += 1;
        entry
    }

    /// Gives a use back, and removes the entry with its last.
    pub fn relinquish(&mut self, map: Handle<Map>, entry: Handle<Entry>) {
        self.get_mut(entry).uses -= 1;
        if self.region().get(entry).uses == 0 {
            self.remove_entry(map, entry);
        }
    }

    pub fn entry_add(&mut self, entry: Handle<Entry>, handle: u32) {
        self.get_mut(entry).list = self.list_add(self.area_of(entry), self.region().get(entry).list, handle);
    }

    pub fn entry_remove(&mut self, entry: Handle<Entry>, handle: u32) {
        self.get_mut(entry).list = self.list_remove(self.region().get(entry).list, handle);
    }

    /// Adds `handle` to the list under `key`.
    pub fn file_under(&mut self, map: Handle<Map>, key: &[u8], handle: u32) {
        let entry = self.acquire(map, key);
        self.entry_add(entry, handle);
    }

    /// The inverse of [`file_under`](Self::file_under).
    pub fn unfile(&mut self, map: Handle<Map>, key: &[u8], handle: u32) {
        if let Some(entry) = self.region().find(map, key) {
            self.entry_remove(entry, handle);
            self.relinquish(map, entry);
        }
    }
}
