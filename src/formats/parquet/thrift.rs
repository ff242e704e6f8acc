//! Just enough of Thrift's compact protocol to read page headers. `None` means that the input ended or makes no sense.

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

    /// An `i32` that must not be negative.
    pub fn size(self) -> Option<usize> {
        let value = i32::try_from(zigzag(self.input).filter(|_| self.kind == 5)?).ok()?;
        value.try_into().ok()
    }

    /// Visits each field of a struct with its id.
    #[inline(always)]
    pub fn fields(self, mut visit: impl FnMut(i64, Value<'_, 'b>) -> Option<()>) -> Option<()> {
        let mut id = 0i64;
        while self.kind == 12 {
            let head = *self.input.split_off_first()?;
            id = match head >> 4 {
                _ if head == 0 => return Some(()),
                0 => zigzag(self.input)?,
                step => id.wrapping_add(step.into()),
            };
            visit(id, Value { kind: head & 15, input: self.input })?;
        }
        None
    }

    pub fn skip(self) -> Option<()> {
        self.skip_within(MAX_DEPTH)
    }

    fn skip_within(self, depth: u8) -> Option<()> {
        let (input, depth) = (&mut *self.input, depth.checked_sub(1)?);
        let bytes = match self.kind {
            1 | 2 => 0,
            3 => 1,
            4..=6 => varint(input).map(|_| 0)?,
            7 => 8,
            8 => varint(input)?,
            9 | 10 => {
                let head = *input.split_off_first()?;
                let count = if head >> 4 == 15 { varint(input)? } else { u64::from(head >> 4) };
                // In a list, a boolean takes a byte.
                return (0..count).try_for_each(|_| Value { kind: (head & 15).max(3), input }.skip_within(depth));
            }
            12 => return self.fields(|_, field| field.skip_within(depth)),
            _ => return None,
        };
        input.split_off(..bytes as usize).map(drop)
    }
}
