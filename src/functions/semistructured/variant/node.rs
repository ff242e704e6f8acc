//! The bytes of a VARIANT. A value is a tag, a 32-bit length and that many bytes, so it can be skipped or copied as it
//! is. An array holds its elements end to end; an object holds keys and values in turn, ordered by key.

use std::ops::Range;

use crate::types::Type;

const ARRAY: u8 = b'[';
const OBJECT: u8 = b'{';
const HEADER_BYTES: usize = 5;

/// A value inside a VARIANT.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    /// Digits and a scale.
    Decimal(i128, u8),
    Date(i32),
    Timestamp(i64),
    TimestampNtz(i64),
    String(&'a str),
    Binary(&'a [u8]),
    Array(Elements<'a>),
    Object(Entries<'a>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Elements<'a>(&'a [u8]);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Entries<'a>(&'a [u8]);

/// Takes the tag and the payload of the first value off `bytes`.
#[inline]
fn take<'a>(bytes: &mut &'a [u8]) -> Option<(u8, &'a [u8])> {
    let (&[tag, length @ ..], rest) = bytes.split_first_chunk::<HEADER_BYTES>()?;
    let (payload, rest) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
    *bytes = rest;
    Some((tag, payload))
}

#[inline(always)]
fn put(tag: u8, payload: &[u8], out: &mut Vec<u8>) {
    let [a, b, c, d] = (payload.len() as u32).to_le_bytes();
    out.extend_from_slice(&[tag, a, b, c, d]);
    out.extend_from_slice(payload);
}

impl<'a> Iterator for Elements<'a> {
    type Item = Node<'a>;

    fn next(&mut self) -> Option<Node<'a>> {
        take(&mut self.0).and_then(Node::decode)
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a str, Node<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        Some((str::from_utf8(take(&mut self.0)?.1).ok()?, take(&mut self.0).and_then(Node::decode)?))
    }
}

impl<'a> Entries<'a> {
    pub fn get(mut self, key: &str) -> Option<Node<'a>> {
        loop {
            let ((_, known), value) = (take(&mut self.0)?, take(&mut self.0)?);
            if known == key.as_bytes() {
                return Node::decode(value);
            }
        }
    }
}

impl<'a> Node<'a> {
    /// Bytes that are no VARIANT read as its null.
    pub fn read(bytes: &'a [u8]) -> Node<'a> {
        Node::try_read(bytes).unwrap_or(Node::Null)
    }

    pub fn try_read(bytes: &'a [u8]) -> Option<Node<'a>> {
        Elements(bytes).next()
    }

    fn decode((tag, payload): (u8, &'a [u8])) -> Option<Node<'a>> {
        let long = || payload.try_into().ok().map(i64::from_le_bytes);
        Some(match tag {
            b'n' => Node::Null,
            b'b' => Node::Boolean(payload == [1]),
            b'i' => Node::Integer(long()?),
            b'f' => Node::Float(f32::from_le_bytes(payload.try_into().ok()?)),
            b'd' => Node::Double(f64::from_le_bytes(payload.try_into().ok()?)),
            b'D' => Node::Date(i32::from_le_bytes(payload.try_into().ok()?)),
            b'T' => Node::Timestamp(long()?),
            b't' => Node::TimestampNtz(long()?),
            b's' => Node::String(str::from_utf8(payload).ok()?),
            b'x' => Node::Binary(payload),
            ARRAY => Node::Array(Elements(payload)),
            OBJECT => Node::Object(Entries(payload)),
            scale @ 0..=38 => Node::Decimal(i128::from_le_bytes(payload.try_into().ok()?), scale),
            _ => return None,
        })
    }

    /// A DECIMAL loses the zeros at the end of its fraction.
    #[inline(always)]
    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            Node::Null => put(b'n', &[], out),
            Node::Boolean(value) => put(b'b', &[value.into()], out),
            Node::Integer(value) => put(b'i', &value.to_le_bytes(), out),
            Node::Float(value) => put(b'f', &value.to_le_bytes(), out),
            Node::Double(value) => put(b'd', &value.to_le_bytes(), out),
            Node::Decimal(mut digits, mut scale) => {
                while scale > 0 && digits & 1 == 0 && digits % 10 == 0 {
                    (digits, scale) = (digits / 10, scale - 1);
                }
                put(scale, &digits.to_le_bytes(), out);
            }
            Node::Date(days) => put(b'D', &days.to_le_bytes(), out),
            Node::Timestamp(micros) => put(b'T', &micros.to_le_bytes(), out),
            Node::TimestampNtz(micros) => put(b't', &micros.to_le_bytes(), out),
            Node::String(text) => put(b's', text.as_bytes(), out),
            Node::Binary(bytes) => put(b'x', bytes, out),
            Node::Array(Elements(bytes)) => put(ARRAY, bytes, out),
            Node::Object(Entries(bytes)) => put(OBJECT, bytes, out),
        }
    }

    /// The type of a value that is not nested; VARIANT for one that is.
    pub fn scalar_type(self) -> Type {
        match self {
            Node::Null => Type::Null,
            Node::Boolean(_) => Type::Boolean,
            Node::Integer(_) => Type::BigInt,
            Node::Float(_) => Type::Float,
            Node::Double(_) => Type::Double,
            Node::Decimal(digits, scale) => {
                Type::Decimal((digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1).clamp(scale, 38), scale)
            }
            Node::Date(_) => Type::Date,
            Node::Timestamp(_) => Type::Timestamp,
            Node::TimestampNtz(_) => Type::TimestampNtz,
            Node::String(_) => Type::String,
            Node::Binary(_) => Type::Binary,
            Node::Array(_) | Node::Object(_) => Type::Variant,
        }
    }
}

/// An array or an object whose members are being written.
#[must_use]
pub struct Open {
    /// Where the members start.
    start: usize,
}

impl Open {
    pub fn array(out: &mut Vec<u8>) -> Open {
        Node::Array(Elements::default()).write(out);
        Open { start: out.len() }
    }

    /// Each key, a [`Node::String`], is to be followed by its value.
    pub fn object(out: &mut Vec<u8>) -> Open {
        Node::Object(Entries::default()).write(out);
        Open { start: out.len() }
    }

    /// Ends an array, or an object whose keys are in order.
    pub fn close(self, out: &mut [u8]) {
        let length = (out.len() - self.start) as u32;
        out[self.start - 4..self.start].copy_from_slice(&length.to_le_bytes());
    }

    /// Ends an object, putting its keys in order. Returns false if two are equal.
    pub fn sort_and_close(self, out: &mut Vec<u8>) -> bool {
        let (end, mut rest, mut entries) = (out.len(), &out[self.start..], Vec::with_capacity(8));
        let mut start = self.start;
        while let (Some((_, key)), Some(_)) = (take(&mut rest), take(&mut rest)) {
            // The first bytes settle most comparisons without a call of `memcmp`.
            let head = (0..4).fold(0, |head, index| head << 8 | u32::from(key.get(index).copied().unwrap_or(0)));
            entries.push((head, start..end - rest.len()));
            start = end - rest.len();
        }
        let key = |entry: &Range<usize>| take(&mut &out[entry.clone()]);
        let order =
            |left: &(u32, _), right: &(u32, _)| left.0.cmp(&right.0).then_with(|| key(&left.1).cmp(&key(&right.1)));
        if !entries.is_sorted_by(|left, right| order(left, right).is_lt()) {
            entries.sort_unstable_by(order);
            if entries.windows(2).any(|pair| order(&pair[0], &pair[1]).is_eq()) {
                return false;
            }
            entries.into_iter().for_each(|(_, entry)| out.extend_from_within(entry));
            out.drain(self.start..end);
        }
        self.close(out);
        true
    }
}
