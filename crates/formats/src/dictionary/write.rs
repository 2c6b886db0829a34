use std::io::{self, Write};

use cinetik_core::{Array, Axis, DataType, Dictionary, DictionaryValue, Result, Shape};
use cinetik_core::{ensure, failed, try_reserve, with_element};
use prost::encoding::encode_varint;

use super::schema::{self, DETACHED, FORMAT_VERSION, ITEMS, Key, MAX_DEPTH, MAX_MESSAGE, VERSION};
use super::schema::{array, axis, dictionary, value};

const FILE_SIZE_BYTES: u64 = 9;
const CHECKSUM_BYTES: u64 = 5;

/// A whole file but for its checksum. It shares the weights rather than copying them.
pub struct Encoded(Message);

impl Encoded {
    pub fn new(dictionary: &Dictionary) -> Result<Self> {
        let entries = Encoder { detached: None }.entries(dictionary, 0)?;
        let version = Message::default().varint(VERSION, FORMAT_VERSION);
        let size = version.size + FILE_SIZE_BYTES + entries.size + CHECKSUM_BYTES;
        if size >= MAX_MESSAGE {
            return Self::detached(dictionary);
        }
        Ok(Self(version.fixed(dictionary::FILE_SIZE, &size.to_le_bytes()).then(entries)))
    }

    /// The layout of a file over 2 GB.
    pub fn detached(dictionary: &Dictionary) -> Result<Self> {
        let mut encoder = Encoder { detached: Some(Message::default()) };
        let entries = encoder.entries(dictionary, 0)?;
        let (version, arrays) =
            (Message::default().varint(VERSION, FORMAT_VERSION), encoder.detached.unwrap_or_default());
        let length = version.size + FILE_SIZE_BYTES + entries.size;
        ensure!(
            length < MAX_MESSAGE,
            "a CNTK file holds up to 2 GB besides its floating-point arrays, not {length} bytes"
        );
        let head = Message::default().bytes(DETACHED).bytes(&(length as u32).to_le_bytes());
        let size = head.size + length + arrays.size + CHECKSUM_BYTES;
        Ok(Self(head.then(version).fixed(dictionary::FILE_SIZE, &size.to_le_bytes()).then(entries).then(arrays)))
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut checksum = crc32fast::Hasher::new();
        let mut put = |bytes: &[u8]| {
            checksum.update(bytes);
            out.write_all(bytes)
        };
        for piece in &self.0.pieces {
            match piece {
                Piece::Bytes(bytes) => put(bytes)?,
                Piece::Floats(array) => with_element!(array.data_type(), T => {
                    put(bytemuck::cast_slice(&array.values::<T>().map_err(io::Error::other)?))?
                }),
            }
        }
        put(&[dictionary::CHECKSUM as u8])?;
        out.write_all(&checksum.finalize().to_le_bytes())
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        try_reserve(&mut bytes, (self.0.size + CHECKSUM_BYTES) as usize)?;
        self.write(&mut bytes).map_err(|error| failed!("{error}"))?;
        Ok(bytes)
    }
}

struct Encoder {
    /// The arrays that are to follow the message, if they do not go inside it.
    detached: Option<Message>,
}

impl Encoder {
    fn entries(&mut self, entries: &Dictionary, depth: usize) -> Result<Message> {
        entries.iter().try_fold(Message::default(), |message, (key, item)| {
            let entry = Message::default().string(dictionary::KEY, key);
            Ok(message.nested(dictionary::ENTRY, entry.nested(dictionary::VALUE, self.value(item, depth + 1)?)))
        })
    }

    fn value(&mut self, item: &DictionaryValue, depth: usize) -> Result<Message> {
        ensure!(depth <= MAX_DEPTH, "entries that are nested more than {MAX_DEPTH} deep cannot be saved");
        let version = || Message::default().varint(VERSION, FORMAT_VERSION);
        let typed = |key| version().varint(value::TYPE, value::type_of(key));
        let varint = |key, number| typed(key).varint(key, number);
        let nested = |key, message| typed(key).nested(key, message);
        Ok(match item {
            DictionaryValue::None => version(),
            DictionaryValue::Bool(flag) => varint(value::BOOL, *flag as u64),
            DictionaryValue::Int(number) => varint(value::INT, *number as u64),
            DictionaryValue::Size(number) => varint(value::SIZE, *number as u64),
            DictionaryValue::Float(number) => typed(value::FLOAT).fixed(value::FLOAT, &number.to_le_bytes()),
            DictionaryValue::Double(number) => typed(value::DOUBLE).fixed(value::DOUBLE, &number.to_le_bytes()),
            DictionaryValue::String(text) => typed(value::STRING).string(value::STRING, text),
            DictionaryValue::Shape(shape) => nested(value::SHAPE, encode_shape(shape)),
            DictionaryValue::Axis(axis) => nested(value::AXIS, encode_axis(axis)),
            DictionaryValue::Vector(items) => {
                let mut message = Message::default();
                for item in items {
                    message = message.nested(ITEMS, self.value(item, depth + 1)?);
                }
                nested(value::VECTOR, message)
            }
            DictionaryValue::Dictionary(entries) => {
                nested(value::DICTIONARY, version().then(self.entries(entries, depth)?))
            }
            DictionaryValue::Array(array) => nested(value::ARRAY, self.array(array)?),
        })
    }

    fn array(&mut self, values: &Array) -> Result<Message> {
        let head = Message::default()
            .varint(array::DATA_TYPE, schema::data_type_code(values.data_type()) as u64)
            .nested(array::SHAPE, encode_shape(values.shape()));
        let integers = || values.values::<f32>().map(|all| all.iter().map(|&x| x as i64).collect::<Vec<_>>());
        let (key, numbers) = match (values.data_type(), &mut self.detached) {
            // CNTK cannot read integers that follow the message, so they always stay inside.
            (DataType::Int8, _) => {
                (array::BYTES, Message::default().bytes(&integers()?.iter().map(|&n| n as u8).collect::<Vec<_>>()))
            }
            (DataType::Int16, _) => {
                (array::ZIGZAGS, Message::default().varints(integers()?.iter().map(|n| (n << 1 ^ n >> 63) as u64)))
            }
            (_, Some(detached)) => {
                detached.push(Piece::Floats(values.clone()));
                return Ok(head);
            }
            (data_type, None) => {
                let mut floats = Message::default();
                floats.push(Piece::Floats(values.clone()));
                (if data_type == DataType::Float64 { array::DOUBLES } else { array::FLOATS }, floats)
            }
        };
        Ok(head.nested(key, Message::default().nested(ITEMS, numbers)))
    }
}

fn encode_shape(shape: &Shape) -> Message {
    Message::default().nested(ITEMS, Message::default().varints(shape.iter().rev().map(|&dim| dim as u64)))
}

fn encode_axis(encoded: &Axis) -> Message {
    let (index, name) = schema::axis_index_and_name(encoded);
    let ordered = matches!(encoded, Axis::Static(_) | Axis::Sequence(_));
    Message::default().varint(axis::INDEX, index as u64).string(axis::NAME, &name).varint(axis::ORDERED, ordered as u64)
}

/// Encoded fields, among which arrays stand for their numbers.
#[derive(Default)]
struct Message {
    pieces: Vec<Piece>,
    size: u64,
}

enum Piece {
    Bytes(Vec<u8>),
    Floats(Array),
}

impl Message {
    fn push(&mut self, piece: Piece) {
        self.size += match &piece {
            Piece::Bytes(bytes) => bytes.len() as u64,
            Piece::Floats(array) => (array.size() * array.data_type().computed_as().size()) as u64,
        };
        match (self.pieces.last_mut(), piece) {
            (Some(Piece::Bytes(last)), Piece::Bytes(bytes)) => last.extend_from_slice(&bytes),
            (_, piece) => self.pieces.push(piece),
        }
    }

    fn then(mut self, next: Self) -> Self {
        next.pieces.into_iter().for_each(|piece| self.push(piece));
        self
    }

    fn bytes(mut self, bytes: &[u8]) -> Self {
        self.push(Piece::Bytes(bytes.to_vec()));
        self
    }

    fn varints(mut self, numbers: impl IntoIterator<Item = u64>) -> Self {
        let mut bytes = Vec::new();
        numbers.into_iter().for_each(|number| encode_varint(number, &mut bytes));
        self.push(Piece::Bytes(bytes));
        self
    }

    fn varint(self, key: Key, number: u64) -> Self {
        self.varints([key, number])
    }

    fn fixed(self, key: Key, bytes: &[u8]) -> Self {
        self.varints([key]).bytes(bytes)
    }

    fn string(self, key: Key, text: &str) -> Self {
        self.varint(key, text.len() as u64).bytes(text.as_bytes())
    }

    fn nested(self, key: Key, inner: Self) -> Self {
        self.varint(key, inner.size).then(inner)
    }
}
