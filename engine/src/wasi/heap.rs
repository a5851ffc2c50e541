//! The one checked door to a guest's memory.

use crate::fault::Fault;

pub struct Heap<'a>(&'a mut [u8]);

impl<'a> Heap<'a> {
    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self(bytes)
    }

    /// An empty range is valid anywhere: languages give empty strings any pointer.
    pub fn at(&mut self, pointer: u32, len: usize) -> Result<&mut [u8], Fault> {
        let start = if len == 0 { 0 } else { pointer as usize };
        self.0.get_mut(start..).and_then(|rest| rest.get_mut(..len)).ok_or_else(|| {
            Fault::Protocol(format!("it passed {len} bytes at {pointer:#x}, which is outside its memory"))
        })
    }

    pub fn read(&mut self, pointer: u32, len: u32) -> Result<&[u8], Fault> {
        Ok(self.at(pointer, len as usize)?)
    }

    pub fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result<(), Fault> {
        self.at(pointer, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    /// A getter's answer: writes `value` only if all of it fits, and gives its length.
    pub fn offer(&mut self, pointer: u32, limit: u32, value: &[u8]) -> Result<i64, Fault> {
        if value.len() <= limit as usize {
            self.write(pointer, value)?;
        }
        Ok(value.len() as i64)
    }
}

/// Splits eight bytes into two little-endian numbers.
pub fn pair(bytes: [u8; 8]) -> (u32, u32) {
    let both = u64::from_le_bytes(bytes);
    (both as u32, (both >> 32) as u32)
}
