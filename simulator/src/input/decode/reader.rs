use serde::de;

use crate::input::picker::Picker;

/// What lasts from one document of a file to the next.
pub struct Reader {
    pub picker: Picker,
    /// How many more bytes the file may come to, with its aliases expanded.
    allowance: usize,
}

impl Reader {
    pub fn new(picker: Picker, allowance: usize) -> Self {
        Self { picker, allowance }
    }

    pub fn spend<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        let left = self.allowance.checked_sub(bytes);
        self.allowance = left.ok_or_else(|| E::custom("its aliases expand to many times the size of the file"))?;
        Ok(())
    }
}
