//! The kinds of field that v1 files are made of.

use bytemuck::Pod;
use cinetik_core::{Array, Numbers, Result, Shape, ensure, invalid};

use crate::source::Source;

pub struct Fields<'a, 'b> {
    pub source: &'a mut Source<'b>,
    pub version: u64,
}

impl Fields<'_, '_> {
    pub fn number<T: Pod>(&mut self) -> Result<T> {
        self.source.number()
    }

    pub fn size(&mut self) -> Result<usize> {
        Ok(self.number::<u64>()? as usize)
    }

    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.number::<u8>()? != 0)
    }

    /// A field that files have from `version` on.
    pub fn since<T>(&mut self, version: u64, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        (self.version >= version).then(|| read(self)).transpose()
    }

    /// `count` items, for which memory is taken only as they are read.
    pub fn repeated<T>(&mut self, count: usize, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..count).map(|_| read(self)).collect()
    }

    /// A count, then as many items.
    pub fn list<T>(&mut self, read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let count = self.size()?;
        self.repeated(count, read)
    }

    /// UTF-16 that ends in a zero.
    pub fn text(&mut self) -> Result<String> {
        let mut units = Vec::new();
        loop {
            match self.number()? {
                0 => return Ok(String::from_utf16_lossy(&units)),
                unit => units.push(unit),
            }
        }
    }

    pub fn marker(&mut self, marker: &str) -> Result<()> {
        let position = self.source.position();
        ensure!(self.text()? == marker, "damaged: {marker} is missing at byte {position}");
        Ok(())
    }

    pub fn shape(&mut self) -> Result<Shape> {
        let rank: u32 = self.number()?;
        Ok(self.source.numbers::<u32>(rank.into())?.into_iter().rev().map(|dim| dim as usize).collect())
    }

    /// A shape or, in the earliest files, an image's width, height and channels as sizes.
    pub fn shape_or_image(&mut self) -> Result<Shape> {
        let rank: u32 = self.number()?;
        if rank == 0 {
            return Ok(Shape::scalar());
        }
        let first: u32 = self.number()?;
        if first == 0 && self.version < 3 {
            return Ok([self.size()?, rank as usize, self.size()?].into());
        }
        let rest = self.source.numbers::<u32>(u64::from(rank) - 1)?;
        Ok(rest.into_iter().rev().chain([first]).map(|dim| dim as usize).collect())
    }

    /// A matrix, with its columns as our rows.
    pub fn matrix(&mut self) -> Result<Array> {
        ensure!(self.number::<u8>()? == b'd', "it holds a sparse matrix, which is not supported");
        self.marker("BMAT")?;
        let (element_size, _name, _format) = (self.size()?, self.text()?, self.number::<i32>()?);
        let (rows, columns) = (self.size()?, self.size()?);
        let shape = Shape::from([columns, rows]);
        let count = shape.total_size()? as u64;
        let numbers: Numbers = match element_size {
            4 => self.source.numbers::<f32>(count)?.into(),
            8 => self.source.numbers::<f64>(count)?.into(),
            _ => return Err(invalid!("its numbers have {element_size} bytes, and only 4 and 8 are supported")),
        };
        self.marker("EMAT")?;
        Array::new(shape, numbers)
    }
}
