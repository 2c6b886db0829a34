use bytemuck::Pod;
use cinetik_core::{Array, Axis, DataType, Dictionary, DictionaryValue, Error, Numbers, Result, Shape};
use cinetik_core::{ensure, invalid};

use super::schema::{self, DETACHED, ITEMS, Key, MAX_DEPTH, VERSION, array, axis, dictionary, value};
use crate::source::Source;

/// Reads a whole file.
pub(crate) fn read(source: &mut Source) -> Result<Dictionary> {
    let detached = source.starts_with(DETACHED)?;
    ensure!(source.size() > 0, "it is empty");
    ensure!(detached || source.starts_with(&[VERSION as u8])?, "this is not a model or dictionary file");
    let end = if detached { 8 + u64::from(source.number::<[u32; 2]>()?[1]) } else { source.size() };
    ensure!(end <= source.size(), "cut short: it has {} bytes of at least {end}", source.size());
    let mut reader = Reader { source, detached, awaited: Vec::new(), sealed: false, checked: false };
    let mut root = reader.dictionary(end, 0)?;
    ensure!(reader.sealed || !root.is_empty(), "cut short: it has no entries");
    if detached {
        reader.attach_arrays(&mut root)?;
    }
    if reader.sealed && !reader.checked {
        ensure!(reader.source.varint()? == dictionary::CHECKSUM, "damaged: its checksum is missing");
        reader.check_sum()?;
    }
    Ok(root)
}

struct Reader<'a, 'b> {
    source: &'a mut Source<'b>,
    detached: bool,
    /// The arrays whose numbers follow the message, in order.
    awaited: Vec<Awaited>,
    /// Whether we wrote the file, so that it must end in a checksum.
    sealed: bool,
    checked: bool,
}

struct Awaited {
    /// The keys and indices that lead to the array, innermost first.
    path: Vec<Step>,
    shape: Shape,
    data_type: DataType,
}

enum Step {
    Key(std::rc::Rc<str>),
    Index(usize),
}

impl Reader<'_, '_> {
    /// The key of the next field of the message that stops at `end`.
    fn key(&mut self, end: u64) -> Result<Option<Key>> {
        let position = self.source.position();
        ensure!(position <= end, "damaged: a field runs past the end of its message, at byte {end}");
        if position == end { Ok(None) } else { self.source.varint().map(Some) }
    }

    fn unexpected(&self, key: Key, message: &str) -> Error {
        invalid!("damaged: field {} before byte {} is no part of {message}", key >> 3, self.source.position())
    }

    /// Reads the length of a nested field, and tells where it ends.
    fn end(&mut self) -> Result<u64> {
        let length = self.source.varint()?;
        self.source.expect(length)?;
        Ok(self.source.position() + length)
    }

    fn string(&mut self) -> Result<String> {
        let length = self.source.varint()?;
        String::from_utf8(self.source.numbers(length)?)
            .map_err(|_| invalid!("damaged: the text before byte {} is not UTF-8", self.source.position()))
    }

    fn check_sum(&mut self) -> Result<()> {
        let actual = self.source.checksum();
        ensure!(self.source.number::<u32>()? == actual, "damaged: its checksum does not match");
        ensure!(self.source.remaining() == 0, "damaged: it goes on after its checksum");
        self.checked = true;
        Ok(())
    }

    fn dictionary(&mut self, end: u64, depth: usize) -> Result<Dictionary> {
        let mut entries = Dictionary::new();
        while let Some(key) = self.key(end)? {
            match key {
                VERSION => drop(self.source.varint()?),
                dictionary::ENTRY => {
                    let (name, value) = self.entry(depth)?;
                    entries.insert(name, value);
                }
                dictionary::FILE_SIZE if depth == 0 => {
                    let (written, size) = (self.source.number::<u64>()?, self.source.size());
                    ensure!(written <= size, "cut short: it has {size} bytes of {written}");
                    ensure!(written == size, "damaged: it has {size} bytes, but {written} were written");
                    self.sealed = true;
                }
                dictionary::CHECKSUM if depth == 0 => self.check_sum()?,
                _ => return Err(self.unexpected(key, "a dictionary")),
            }
        }
        Ok(entries)
    }

    fn entry(&mut self, depth: usize) -> Result<(String, DictionaryValue)> {
        let (end, awaited) = (self.end()?, self.awaited.len());
        let mut entry = (String::new(), DictionaryValue::None);
        while let Some(key) = self.key(end)? {
            match key {
                dictionary::KEY => entry.0 = self.string()?,
                dictionary::VALUE => entry.1 = self.value(depth + 1)?,
                _ => return Err(self.unexpected(key, "an entry")),
            }
        }
        if awaited < self.awaited.len() {
            let name: std::rc::Rc<str> = entry.0.as_str().into();
            self.awaited[awaited..].iter_mut().for_each(|array| array.path.push(Step::Key(name.clone())));
        }
        Ok(entry)
    }

    fn value(&mut self, depth: usize) -> Result<DictionaryValue> {
        ensure!(depth <= MAX_DEPTH, "its entries are nested more than {MAX_DEPTH} deep");
        let end = self.end()?;
        let (mut found, mut found_type, mut stated_type) = (DictionaryValue::None, 0, 0);
        while let Some(key) = self.key(end)? {
            found = match key {
                VERSION => {
                    self.source.varint()?;
                    continue;
                }
                value::TYPE => {
                    stated_type = self.source.varint()?;
                    continue;
                }
                value::BOOL => (self.source.varint()? != 0).into(),
                value::INT => (self.source.varint()? as i32).into(),
                value::SIZE => (self.source.varint()? as usize).into(),
                value::FLOAT => self.source.number::<f32>()?.into(),
                value::DOUBLE => self.source.number::<f64>()?.into(),
                value::STRING => self.string()?.into(),
                value::SHAPE => self.shape()?.into(),
                value::AXIS => self.axis()?.into(),
                value::VECTOR => self.vector(depth)?.into(),
                value::DICTIONARY => self.end().and_then(|end| self.dictionary(end, depth))?.into(),
                value::ARRAY => self.array()?,
                _ => return Err(self.unexpected(key, "a value")),
            };
            found_type = value::type_of(key);
        }
        ensure!(found_type == stated_type, "damaged: the value before byte {end} is not of the type that it states");
        Ok(found)
    }

    /// Reads a message whose only field is `ITEMS`, with `item` for each.
    fn items(&mut self, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        let end = self.end()?;
        while let Some(key) = self.key(end)? {
            if key != ITEMS {
                return Err(self.unexpected(key, "a list"));
            }
            item(self)?;
        }
        Ok(())
    }

    fn vector(&mut self, depth: usize) -> Result<Vec<DictionaryValue>> {
        let mut values = Vec::new();
        self.items(|reader| {
            let awaited = reader.awaited.len();
            let value = reader.value(depth + 1)?;
            reader.awaited[awaited..].iter_mut().for_each(|array| array.path.push(Step::Index(values.len())));
            values.push(value);
            Ok(())
        })?;
        Ok(values)
    }

    fn varints<T>(&mut self, convert: impl Fn(u64) -> T) -> Result<Vec<T>> {
        let mut numbers = Vec::new();
        self.items(|reader| {
            let end = reader.end()?;
            while let Some(number) = reader.key(end)? {
                numbers.push(convert(number));
            }
            Ok(())
        })?;
        Ok(numbers)
    }

    fn packed<T: Pod>(&mut self) -> Result<Vec<T>> {
        let mut numbers = Vec::new();
        self.items(|reader| {
            let bytes = reader.source.varint()?;
            numbers = reader.source.numbers(bytes / size_of::<T>() as u64)?;
            Ok(())
        })?;
        Ok(numbers)
    }

    fn shape(&mut self) -> Result<Shape> {
        Ok(self.varints(|dim| dim as usize)?.into_iter().rev().collect())
    }

    fn axis(&mut self) -> Result<Axis> {
        let (end, mut index, mut name) = (self.end()?, 0, String::new());
        while let Some(key) = self.key(end)? {
            match key {
                axis::INDEX => index = self.source.varint()? as i32,
                axis::NAME => name = self.string()?,
                axis::ORDERED => drop(self.source.varint()?),
                _ => return Err(self.unexpected(key, "an axis")),
            }
        }
        Ok(schema::axis_of(index, &name))
    }

    fn array(&mut self) -> Result<DictionaryValue> {
        let (end, mut code, mut shape, mut numbers) = (self.end()?, 0, Shape::scalar(), None::<Numbers>);
        while let Some(key) = self.key(end)? {
            match key {
                array::DATA_TYPE => code = self.source.varint()? as usize,
                array::STORAGE => {
                    ensure!(self.source.varint()? == 0, "sparse arrays cannot be stored");
                }
                array::SHAPE => shape = self.shape()?,
                array::FLOATS => numbers = Some(self.packed::<f32>()?.into()),
                array::DOUBLES => numbers = Some(self.packed::<f64>()?.into()),
                array::BYTES => numbers = Some(widened(self.packed::<i8>()?)),
                array::ZIGZAGS => numbers = Some(self.varints(|n| ((n >> 1) as i64 ^ -(n as i64 & 1)) as f32)?.into()),
                _ => return Err(self.unexpected(key, "an array")),
            }
        }
        let data_type = schema::data_type_of(code)?;
        if numbers.is_none() && self.detached {
            self.awaited.push(Awaited { path: Vec::new(), shape, data_type });
            return Ok(DictionaryValue::None);
        }
        let array = Array::new(shape, numbers.unwrap_or(Numbers::F32(Vec::new())));
        Ok(array.map_err(|error| error.within(format_args!("the array before byte {end}")))?.cast(data_type)?.into())
    }

    fn attach_arrays(&mut self, root: &mut Dictionary) -> Result<()> {
        let mut whole = DictionaryValue::Dictionary(std::mem::take(root));
        for Awaited { path, shape, data_type } in std::mem::take(&mut self.awaited) {
            let count = shape.total_size()? as u64;
            let numbers = match data_type {
                DataType::Float64 => self.source.numbers::<f64>(count)?.into(),
                DataType::Float32 | DataType::Float16 => self.source.numbers::<f32>(count)?.into(),
                DataType::Int8 => widened(self.source.numbers::<i8>(count)?),
                DataType::Int16 => {
                    widened((0..count).map(|_| Ok(self.source.varint()? as i16)).collect::<Result<_>>()?)
                }
            };
            let slot = path.iter().rev().try_fold(&mut whole, |parent, step| match (parent, step) {
                (DictionaryValue::Dictionary(entries), Step::Key(key)) => entries.get_mut(&**key),
                (DictionaryValue::Vector(items), Step::Index(index)) => items.get_mut(*index),
                _ => None,
            });
            *slot.ok_or_else(|| invalid!("damaged: an entry occurs twice"))? =
                Array::new(shape, numbers)?.cast(data_type)?.into();
        }
        if let DictionaryValue::Dictionary(entries) = whole {
            *root = entries;
        }
        Ok(())
    }
}

fn widened<T: Into<f32>>(integers: Vec<T>) -> Numbers {
    Numbers::F32(integers.into_iter().map(Into::into).collect())
}
