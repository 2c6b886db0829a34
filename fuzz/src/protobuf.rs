//! Mutations that keep the framing of protobuf right, so that most inputs get past it to the graph inside.

use libfuzzer_sys::fuzzer_mutate;
use prost::encoding::{decode_varint, encode_varint};
use rand::prelude::*;

const EDGES: [i64; 14] =
    [0, 1, 2, 3, 5, -1, -2, -3, 255, 1 << 20, i32::MAX as i64, i32::MIN as i64, i64::MAX, i64::MIN];
/// Where a CNTK dictionary keeps the file's size and checksum. A file may lack both.
const SEALS: [u64; 2] = [14 << 3 | 1, 15 << 3 | 5];

#[derive(Clone)]
struct Field {
    key: u64,
    payload: Vec<u8>,
}

impl Field {
    fn is_nested(&self) -> bool {
        self.key & 7 == 2
    }
}

fn decode(mut bytes: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !bytes.is_empty() {
        let key = decode_varint(&mut bytes).ok().filter(|key| key >> 3 > 0)?;
        let length = match key & 7 {
            0 => bytes.iter().position(|&byte| byte < 0x80)? + 1,
            1 => 8,
            2 => decode_varint(&mut bytes).ok()? as usize,
            5 => 4,
            _ => return None,
        };
        fields.push(Field { key, payload: bytes.split_off(..length)?.to_vec() });
    }
    Some(fields).filter(|fields| !fields.is_empty())
}

fn encode(fields: &[Field]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in fields {
        encode_varint(field.key, &mut bytes);
        if field.is_nested() {
            encode_varint(field.payload.len() as u64, &mut bytes);
        }
        bytes.extend(&field.payload);
    }
    bytes
}

/// The fields of `message` at every depth.
fn descendants(message: &[Field]) -> Vec<Field> {
    let (mut all, mut next) = (message.to_vec(), 0);
    while next < all.len() && all.len() < 5000 {
        all.extend(
            Some(&all[next]).filter(|field| field.is_nested()).and_then(|it| decode(&it.payload)).into_iter().flatten(),
        );
        next += 1;
    }
    all
}

fn change(fields: &mut Vec<Field>, others: &[Field], random: &mut SmallRng) {
    let places: Vec<_> = (0..fields.len()).collect();
    let at = *places.choose_weighted(random, |&at| (fields[at].payload.len() as f64 + 1.0).sqrt()).unwrap();
    let field = &mut fields[at];
    match (random.random_range(0..40), decode(&field.payload).filter(|_| field.is_nested())) {
        (0, _) => drop(fields.remove(at)),
        (1, _) => fields.insert(at, fields[at].clone()),
        (2..6, _) => {
            *field = others.iter().filter(|other| other.key == field.key).choose(random).unwrap_or(field).clone()
        }
        (_, Some(mut inner)) => {
            change(&mut inner, others, random);
            field.payload = encode(&inner);
        }
        (choice, None) if field.key & 7 == 0 || field.is_nested() && choice < 16 => {
            let number = if random.random() { *EDGES.choose(random).unwrap() } else { random.random_range(0..128) };
            // In a packed list, the last number is replaced.
            let last = field.payload.iter().rev().skip(1).take_while(|&&byte| byte >= 0x80).count() + 1;
            field.payload.truncate(field.payload.len().saturating_sub(last));
            encode_varint(number as u64, &mut field.payload);
        }
        (_, None) => {
            let (length, room) = (field.payload.len(), field.payload.len() + 8 * usize::from(field.is_nested()));
            field.payload.resize(room, 0);
            let length = fuzzer_mutate(&mut field.payload, length, room);
            field.payload.truncate(if field.is_nested() { length } else { room });
        }
    }
}

/// For `fuzz_mutator!`. One input in eight is still changed byte by byte.
pub fn mutate(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = SmallRng::seed_from_u64(seed.into());
    if let Some(mut fields) = decode(&data[..size]).filter(|_| !seed.is_multiple_of(8)) {
        let others = descendants(&fields);
        change(&mut fields, &others, &mut random);
        fields.retain(|field| !SEALS.contains(&field.key));
        let bytes = encode(&fields);
        if bytes.len() <= max_size {
            data[..bytes.len()].copy_from_slice(&bytes);
            return bytes.len();
        }
    }
    fuzzer_mutate(data, size, max_size)
}
