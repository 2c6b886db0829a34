/// What is left of a binary record. Errors are causes, for the caller to place.
pub(crate) struct Bytes<'a>(pub &'a [u8]);

impl<'a> Bytes<'a> {
    pub fn take(&mut self, count: usize) -> Result<&'a [u8], String> {
        let left = self.0.len();
        self.0
            .split_off(..count)
            .ok_or_else(|| format!("the data is cut short: {count} bytes are due, {left} are left"))
    }

    /// `count` items of `N` bytes.
    pub fn items<const N: usize>(&mut self, count: usize) -> Result<&'a [[u8; N]], String> {
        Ok(self.take(count.saturating_mul(N))?.as_chunks().0)
    }

    pub fn u8(&mut self) -> Result<u8, String> {
        Ok(self.take(1)?[0])
    }

    pub fn u16(&mut self) -> Result<usize, String> {
        Ok(u16::from_le_bytes(self.items(1)?[0]).into())
    }

    pub fn u32(&mut self) -> Result<usize, String> {
        Ok(u32::from_le_bytes(self.items(1)?[0]) as usize)
    }

    pub fn u64(&mut self) -> Result<u64, String> {
        Ok(u64::from_le_bytes(self.items(1)?[0]))
    }
}
