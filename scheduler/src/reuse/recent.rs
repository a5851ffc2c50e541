//! A map that forgets what has been used least recently, to stay within a size.

use rustc_hash::FxHashMap;

struct Entry<T> {
    value: T,
    bytes: usize,
    last_use: u64,
}

/// A value is taken out while it is used, so that one whose update fails is not seen again.
pub struct Recent<T> {
    entries: FxHashMap<Vec<u8>, Entry<T>>,
    bytes: usize,
    uses: u64,
}

impl<T> Default for Recent<T> {
    fn default() -> Self {
        Self { entries: FxHashMap::default(), bytes: 0, uses: 0 }
    }
}

impl<T> Recent<T> {
    pub fn take(&mut self, key: &[u8]) -> Option<T> {
        let entry = self.entries.remove(key)?;
        self.bytes -= entry.bytes;
        Some(entry.value)
    }

    /// The new value is kept even if it alone is past the limit.
    pub fn put(&mut self, key: Vec<u8>, value: T, bytes: usize, limit: usize) {
        self.take(&key);
        let bytes = bytes + key.len() + size_of::<Entry<T>>();
        while self.bytes + bytes > limit && !self.entries.is_empty() {
            self.forget_oldest();
        }
        self.bytes += bytes;
        self.uses += 1;
        self.entries.insert(key, Entry { value, bytes, last_use: self.uses });
    }

    /// An eighth at a time, so that finding them is rare.
    fn forget_oldest(&mut self) {
        let mut last_uses: Vec<u64> = self.entries.values().map(|entry| entry.last_use).collect();
        let (_, &mut newest_forgotten, _) = last_uses.select_nth_unstable(self.entries.len() / 8);
        for (_, entry) in self.entries.extract_if(|_, entry| entry.last_use <= newest_forgotten) {
            self.bytes -= entry.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Recent;

    #[test]
    fn what_is_used_stays_and_the_rest_goes_oldest_first() {
        let mut recent = Recent::default();
        for number in 0..100_u8 {
            let favourite = recent.take(b"favourite");
            assert_eq!(favourite.is_some(), number > 0);
            recent.put(b"favourite".into(), 0, 1000, 10_000);
            recent.put(vec![number], number, 1000, 10_000);
            assert!(recent.bytes <= 10_000);
        }
        assert_eq!([recent.take(&[80]), recent.take(&[98]), recent.take(&[99])], [None, Some(98), Some(99)]);
    }
}
