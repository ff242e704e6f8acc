//! Just enough of Thrift's compact protocol to read footers and page headers. `None` means that the input ended or makes no sense.

const MAX_DEPTH: u8 = 32;

/// Reads an unsigned LEB128 number from the front of `bytes`.
#[inline(always)]
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[inline(always)]
pub fn zigzag(bytes: &mut &[u8]) -> Option<i64> {
    varint(bytes).map(|value| (value >> 1) as i64 ^ -((value & 1) as i64))
}

/// A value that must be read or skipped.
pub struct Value<'a, 'b> {
    kind: u8,
    input: &'a mut &'b [u8],
}

impl<'a, 'b> Value<'a, 'b> {
    /// The struct at the front of `input`.
    pub fn root(input: &'a mut &'b [u8]) -> Value<'a, 'b> {
        Value { kind: 12, input }
    }

    pub fn bool(self) -> Option<bool> {
        matches!(self.kind, 1 | 2).then_some(self.kind == 1)
    }

    pub fn int(self) -> Option<i32> {
        zigzag(self.input).filter(|_| self.kind == 5)?.try_into().ok()
    }

    /// An `i32` that must not be negative.
    pub fn size(self) -> Option<usize> {
        self.int()?.try_into().ok()
    }

    /// An integer of any width, if it is one that is not negative.
    pub fn count(self) -> Option<Option<u64>> {
        if matches!(self.kind, 4..=6) {
            zigzag(self.input).map(|value| value.try_into().ok())
        } else {
            self.skip().map(|()| None)
        }
    }

    /// A boolean in a list.
    pub fn flag(self) -> Option<bool> {
        self.input.split_off_first().map(|&byte| byte == 1)
    }

    pub fn bytes(self) -> Option<&'b [u8]> {
        let len = varint(self.input).filter(|_| self.kind == 8)?;
        self.input.split_off(..len as usize)
    }

    /// The value as it is encoded.
    pub fn raw(self) -> Option<&'b [u8]> {
        let start = *self.input;
        *self.input = skip(self.kind, start, MAX_DEPTH)?;
        Some(&start[..start.len() - self.input.len()])
    }

    /// How much input is left, from this value on.
    pub fn bytes_left(&self) -> usize {
        self.input.len()
    }

    /// Visits each field of a struct with its id.
    #[inline(always)]
    pub fn fields(self, mut visit: impl FnMut(i64, Value<'_, 'b>) -> Option<()>) -> Option<()> {
        let mut id = (self.kind == 12).then_some(0i64)?;
        loop {
            let head = *self.input.split_off_first()?;
            id = match head >> 4 {
                _ if head == 0 => return Some(()),
                0 => zigzag(self.input)?,
                step => id.wrapping_add(step.into()),
            };
            visit(id, Value { kind: head & 15, input: self.input })?;
        }
    }

    /// Visits each item of a list.
    #[inline(always)]
    pub fn items(self, mut visit: impl FnMut(Value<'_, 'b>) -> Option<()>) -> Option<()> {
        let (kind, count) = list_head(self.input).filter(|_| self.kind == 9)?;
        (0..count).try_for_each(|_| visit(Value { kind, input: self.input }))
    }

    pub fn skip(self) -> Option<()> {
        self.raw().map(drop)
    }
}

/// The kind and the number of the items. A boolean among them is a byte.
#[inline(always)]
fn list_head(input: &mut &[u8]) -> Option<(u8, u64)> {
    let head = *input.split_off_first()?;
    Some(((head & 15).max(3), if head >> 4 == 15 { varint(input)? } else { u64::from(head >> 4) }))
}

/// What follows a value. Locating the chunks in a large footer is nearly all this.
#[inline(always)]
fn skip(kind: u8, mut input: &[u8], depth: u8) -> Option<&[u8]> {
    if let 4..=6 = kind {
        while *input.split_off_first()? >= 0x80 {}
        return Some(input);
    }
    match kind {
        1 | 2 => Some(input),
        8 => varint(&mut input).and_then(|len| input.get(len as usize..)),
        _ => skip_other(kind, input, depth.checked_sub(1)?),
    }
}

fn skip_other(kind: u8, mut input: &[u8], depth: u8) -> Option<&[u8]> {
    match kind {
        12 => loop {
            match *input.split_off_first()? {
                0 => return Some(input),
                head @ ..16 => input = skip(head, skip(4, input, depth)?, depth)?,
                head => input = skip(head & 15, input, depth)?,
            }
        },
        9 | 10 => {
            let (kind, count) = list_head(&mut input)?;
            (0..count).try_fold(input, |input, _| skip(kind, input, depth))
        }
        3 => input.get(1..),
        7 => input.get(8..),
        _ => None,
    }
}
