//! Changing the snapshot's lists and maps.

use berth_abi::raw::container::{Entry, Item, List, Map, Schema, Slot, hash};
use berth_abi::raw::handle::Handle;
use berth_abi::raw::region::Record;

use super::allocator::Area;
use super::arena::{Arena, Encoded};

impl Arena {
    /// Counts `handle` once more. A null list is created; the result replaces `list`.
    #[must_use]
    pub fn list_add<T: Copy>(&mut self, area: Area, list: Handle<List<T>>, handle: Handle<T>) -> Handle<List<T>> {
        let list = if list.is_null() { self.allocate(area, 1) } else { list };
        let mut header = *self.get(list);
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
    pub fn list_remove<T: Copy>(&mut self, list: Handle<List<T>>, handle: Handle<T>) -> Handle<List<T>> {
        let Ok(at) = self.region().items(list).binary_search_by_key(&handle, |item| item.handle) else {
            return list;
        };
        let header = *self.get(list);
        let items = self.slice_mut(header.items, header.len);
        items[at].count -= 1;
        if items[at].count > 0 {
            return list;
        }
        if header.len == 1 {
            self.release_list(list);
            return Handle::NULL;
        }
        items.copy_within(at + 1.., at);
        self.get_mut(list).len -= 1;
        list
    }

    pub fn release_list<T: Copy>(&mut self, list: Handle<List<T>>) {
        let header = *self.get(list);
        self.release(header.items, header.capacity);
        self.release(list, 1);
    }

    /// Moves an array of `len` values into an array of `capacity`.
    pub fn reallocate<T: Record + Copy>(&mut self, area: Area, old: Handle<T>, len: u32, capacity: u32) -> Handle<T> {
        let values = self.slice_mut(old, len).to_vec();
        let new = self.allocate(area, capacity);
        self.slice_mut(new, len).copy_from_slice(&values);
        self.release(old, len);
        new
    }

    /// The entry for `key`, created with zeros if there is none.
    pub fn entry<S: Schema>(&mut self, map: Handle<Map<S>>, key: &(impl Encoded<S::Key> + ?Sized)) -> Handle<Entry<S>> {
        if let Some(entry) = self.region().find(map, key.bytes()) {
            return entry;
        }
        let header = self.get(map);
        if header.len * 2 >= header.capacity {
            self.grow(map);
        }
        let entry = self.put_entry(self.area_of(map), key);
        self.put_slot(map, Slot { hash: hash(key.bytes()), entry });
        entry
    }

    fn grow<S: Schema>(&mut self, map: Handle<Map<S>>) {
        let old = *self.get(map);
        let old_slots = self.region().slots(map).to_vec();
        let capacity = (old.capacity * 2).max(8);
        let slots = self.allocate(self.area_of(map), capacity);
        *self.get_mut(map) = Map { slots, capacity, len: 0 };
        for slot in old_slots {
            if !slot.entry.is_null() {
                self.put_slot(map, slot);
            }
        }
        self.release(old.slots, old.capacity);
    }

    fn slots_mut<S: Schema>(&mut self, map: Handle<Map<S>>) -> &mut [Slot<S>] {
        let header = *self.get(map);
        self.slice_mut(header.slots, header.capacity)
    }

    fn put_slot<S: Schema>(&mut self, map: Handle<Map<S>>, slot: Slot<S>) {
        self.get_mut(map).len += 1;
        let slots = self.slots_mut(map);
        let mask = slots.len() - 1;
        let mut at = slot.hash as usize & mask;
        while !slots[at].entry.is_null() {
            at = (at + 1) & mask;
        }
        slots[at] = slot;
    }

    /// Releases an entry of `map`. What its fields point at is the caller's to release.
    pub fn remove_entry<S: Schema>(&mut self, map: Handle<Map<S>>, entry: Handle<Entry<S>>) {
        let hash = hash(self.region().key(entry));
        self.get_mut(map).len -= 1;
        let slots = self.slots_mut(map);
        let mask = slots.len() - 1;
        let mut hole = hash as usize & mask;
        while slots[hole].entry != entry {
            hole = (hole + 1) & mask;
        }
        // Shift later slots back, so that lookups need no tombstones.
        let mut at = (hole + 1) & mask;
        while !slots[at].entry.is_null() {
            let past_its_home = at.wrapping_sub(slots[at].hash as usize) & mask;
            let past_the_hole = at.wrapping_sub(hole) & mask;
            if past_its_home >= past_the_hole {
                slots[hole] = slots[at];
                hole = at;
            }
            at = (at + 1) & mask;
        }
        slots[hole] = Slot { hash: 0, entry: Handle::NULL };
        self.release_entry(entry);
    }

    /// Releases a map with its entries and their lists. What the entries link to is the caller's to release.
    pub fn release_map<S: Schema>(&mut self, map: Handle<Map<S>>) {
        let entries: Vec<_> = self.region().entries(map).collect();
        for entry in entries {
            self.release_list(self.get(entry).list);
            self.release_entry(entry);
        }
        let header = *self.get(map);
        self.release(header.slots, header.capacity);
        self.release(map, 1);
    }

    /// Releases the record that each entry links to, and then the map.
    pub fn release_map_of_records<S: Schema<Link: Record>>(&mut self, map: Handle<Map<S>>) {
        let records: Vec<_> = self.region().entries(map).map(|entry| self.get(entry).link).collect();
        for record in records {
            self.release_record(record);
        }
        self.release_map(map);
    }

    /// Takes a counted use of the entry for `key`.
    pub fn acquire<S: Schema>(
        &mut self,
        map: Handle<Map<S>>,
        key: &(impl Encoded<S::Key> + ?Sized),
    ) -> Handle<Entry<S>> {
        let entry = self.entry(map, key);
        self.get_mut(entry).uses += 1;
        entry
    }

    /// Gives a use back, and removes the entry with its last use.
    pub fn relinquish<S: Schema>(&mut self, map: Handle<Map<S>>, entry: Handle<Entry<S>>) {
        self.get_mut(entry).uses -= 1;
        if self.get(entry).uses == 0 {
            self.remove_entry(map, entry);
        }
    }

    pub fn has_one_use<S: Schema>(&self, entry: Handle<Entry<S>>) -> bool {
        self.get(entry).uses == 1
    }

    pub fn entry_add<S: Schema>(&mut self, entry: Handle<Entry<S>>, handle: Handle<S::Listed>) {
        let list = self.list_add(self.area_of(entry), self.get(entry).list, handle);
        self.get_mut(entry).list = list;
    }

    pub fn entry_remove<S: Schema>(&mut self, entry: Handle<Entry<S>>, handle: Handle<S::Listed>) {
        let list = self.list_remove(self.get(entry).list, handle);
        self.get_mut(entry).list = list;
    }

    /// Adds `handle` to the list under `key`.
    pub fn file_under<S: Schema<Key = str>>(&mut self, map: Handle<Map<S>>, key: &str, handle: Handle<S::Listed>) {
        let entry = self.acquire(map, key);
        self.entry_add(entry, handle);
    }

    /// The inverse of [`file_under`](Self::file_under).
    pub fn unfile<S: Schema<Key = str>>(&mut self, map: Handle<Map<S>>, key: &str, handle: Handle<S::Listed>) {
        if let Some(entry) = self.region().find(map, key.as_bytes()) {
            self.entry_remove(entry, handle);
            self.relinquish(map, entry);
        }
    }
}
