//! Building columns of strings without copying or validating more than is needed.
#![expect(unsafe_code, reason = "Arrow would validate each string again")]

use std::sync::Arc;

use arrow::array::{Array, ByteView, GenericByteViewArray, NullBufferBuilder, StringViewArray};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::ByteViewType;

use super::simd;
use super::views::INLINE_BYTES;

/// A buffer is closed at this size, so that offsets fit in 32 bits.
const BUFFER_BYTES: usize = 1 << 30;

/// Builds a column of strings or binaries, which may share the bytes of another.
pub struct ViewBuilder<T: ByteViewType> {
    views: Vec<u128>,
    nulls: NullBufferBuilder,
    source: Option<GenericByteViewArray<T>>,
    /// Those of the source come first.
    buffers: Vec<Buffer>,
    /// The buffer that follows `buffers`.
    open: Vec<u8>,
    /// The bytes of the buffers that were open before it.
    closed_bytes: usize,
    has_long_value: bool,
}

/// The view of at most 12 bytes. Overlapping loads avoid a call of `memcpy`.
#[inline(always)]
fn inline_view(bytes: &[u8]) -> u128 {
    let length = bytes.len();
    let packed = if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u128::from(u64::from_le_bytes(*first)) | u128::from(u64::from_le_bytes(*last)) << (8 * (length - 8))
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(*first)) | u64::from(u32::from_le_bytes(*last)) << (8 * (length - 4))).into()
    } else if length > 0 {
        let byte = |index: usize| u32::from(bytes[index]) << (8 * index);
        (byte(0) | byte(length / 2) | byte(length - 1)).into()
    } else {
        0
    };
    packed << 32 | length as u128
}

#[inline(always)]
fn long_view(bytes: &[u8], buffer_index: u32, offset: usize) -> u128 {
    let prefix = bytes.first_chunk().map_or(0, |prefix| u32::from_le_bytes(*prefix));
    ByteView { length: bytes.len() as u32, prefix, buffer_index, offset: offset as u32 }.as_u128()
}

impl<T: ByteViewType> ViewBuilder<T> {
    pub fn new(rows: usize) -> ViewBuilder<T> {
        let (views, nulls) = (Vec::with_capacity(rows), NullBufferBuilder::new(rows));
        let (buffers, open) = (Vec::new(), Vec::new());
        ViewBuilder { views, nulls, source: None, buffers, open, closed_bytes: 0, has_long_value: false }
    }

    /// Starts a column whose values are mostly parts of those of `source`.
    pub fn sharing(source: &GenericByteViewArray<T>) -> ViewBuilder<T> {
        let buffers = source.data_buffers().to_vec();
        ViewBuilder { source: Some(source.clone()), buffers, ..ViewBuilder::new(source.len()) }
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    #[inline]
    pub fn copied_bytes(&self) -> usize {
        self.closed_bytes + self.open.len()
    }

    /// Appends a copy of a value, which must be shorter than 2 GB.
    #[inline(always)]
    pub fn push(&mut self, value: &T::Native) {
        let bytes: &[u8] = value.as_ref();
        let view = if bytes.len() <= INLINE_BYTES { inline_view(bytes) } else { self.copy(bytes) };
        self.views.push(view);
        self.nulls.append_non_null();
    }

    /// As [`ViewBuilder::push`], without a copy if `part` lies in the source's value in `row`.
    #[inline(always)]
    pub fn push_part(&mut self, row: usize, part: &T::Native) {
        let bytes: &[u8] = part.as_ref();
        let view = if bytes.len() <= INLINE_BYTES {
            inline_view(bytes)
        } else {
            self.has_long_value = true;
            self.shared(row, bytes).unwrap_or_else(|| self.copy(bytes))
        };
        self.views.push(view);
        self.nulls.append_non_null();
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.views.push(0);
        self.nulls.append_null();
    }

    #[inline(always)]
    fn shared(&self, row: usize, bytes: &[u8]) -> Option<u128> {
        let source = self.source.as_ref()?;
        let index = ByteView::from(source.views()[row]).buffer_index;
        let buffer = source.data_buffers().get(index as usize)?;
        let offset = bytes.as_ptr().addr().checked_sub(buffer.as_ptr().addr())?;
        (offset + bytes.len() <= buffer.len().min(i32::MAX as usize)).then(|| long_view(bytes, index, offset))
    }

    #[inline]
    fn copy(&mut self, bytes: &[u8]) -> u128 {
        if self.open.capacity() - self.open.len() < bytes.len() || self.open.len() > BUFFER_BYTES {
            self.make_room(bytes.len());
        }
        let view = long_view(bytes, self.buffers.len() as u32, self.open.len());
        self.open.extend_from_slice(bytes);
        view
    }

    #[cold]
    fn make_room(&mut self, bytes: usize) {
        assert!(bytes <= i32::MAX as usize, "a value of {bytes} bytes is too long for a column");
        self.has_long_value = true;
        if self.open.len() + bytes > BUFFER_BYTES && !self.open.is_empty() {
            self.closed_bytes += self.open.len();
            self.buffers.push(Buffer::from_vec(std::mem::take(&mut self.open)));
        }
        self.open.reserve(bytes.max(16 * (self.views.capacity() - self.views.len())));
    }

    /// Drops all but the first `rows` rows.
    pub fn truncate(&mut self, rows: usize) {
        self.views.truncate(rows);
        self.nulls.truncate(rows);
    }

    pub fn finish(mut self) -> GenericByteViewArray<T> {
        if !self.has_long_value {
            self.buffers.clear();
        } else if !self.open.is_empty() {
            self.buffers.push(Buffer::from_vec(self.open));
        }
        // SAFETY: each view holds, or points in `buffers` at, exactly the bytes of a `T::Native` that was pushed.
        unsafe { GenericByteViewArray::new_unchecked(self.views.into(), self.buffers.into(), self.nulls.finish()) }
    }
}

/// The strings of each of so many rows, end to end, if they take at most `limit` bytes. A part with one row is the same
/// for all.
pub fn concat_strings(
    parts: &[&StringViewArray],
    rows: usize,
    nulls: Option<NullBuffer>,
    limit: usize,
) -> Option<StringViewArray> {
    // The mask makes every row of a constant read its first.
    let parts: Vec<_> =
        parts.iter().map(|part| (part, &part.views()[..], if part.len() == 1 { 0 } else { !0 })).collect();
    let length = |&view: &u128| view as u32 as usize;
    let sizes = parts.iter().map(|(_, views, _)| views.iter().map(length).sum::<usize>() * (rows / views.len()));
    let size = Some(sizes.fold(0, usize::saturating_add)).filter(|&size| size <= limit.min(BUFFER_BYTES))?;
    // A short string is copied as a whole view, whose excess the next one overwrites.
    let (mut bytes, mut ends, mut end) = (vec![0; size + 16], Vec::with_capacity(rows), 0);
    for row in 0..rows {
        for &(part, views, mask) in &parts {
            let view = views[row & mask];
            match length(&view) {
                ..=INLINE_BYTES => bytes[end..end + 16].copy_from_slice(&(view >> 32).to_le_bytes()),
                length => bytes[end..end + length].copy_from_slice(part.value(row & mask).as_bytes()),
            }
            end += length(&view);
        }
        ends.push(end);
    }
    let (mut start, mut has_long_value) = (0, false);
    let views = ends.into_iter().map(|end| {
        let (offset, length) = (start, end - std::mem::replace(&mut start, end));
        let first = bytes[offset..].first_chunk().map_or(0, |first| u128::from_le_bytes(*first));
        let inline = (first & ((1 << (8 * length.min(INLINE_BYTES))) - 1)) << 32;
        has_long_value |= length > INLINE_BYTES;
        let long = u128::from(first as u32) << 32 | (offset as u128) << 96;
        length as u128 | if length > INLINE_BYTES { long } else { inline }
    });
    let views: Vec<u128> = views.collect();
    let buffers: Arc<[Buffer]> = has_long_value.then(|| Buffer::from_vec(bytes)).into_iter().collect();
    // SAFETY: each view holds, or points in buffer 0 at, whole strings end to end.
    Some(unsafe { StringViewArray::new_unchecked(views.into(), buffers, nulls) })
}

/// The strings in upper or lower case, if they are all ASCII. All their bytes are converted in one SIMD pass.
pub fn ascii_case(texts: &StringViewArray, upper: bool) -> Option<StringViewArray> {
    const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);
    let total = texts.total_buffer_bytes_used();
    if total > BUFFER_BYTES {
        return None;
    }
    let first = if upper { b'a' } else { b'A' };
    let convert = move |byte: u8| byte ^ u8::from(byte.wrapping_sub(first) < 26) << 5;
    let (mut bytes, mut inline_bits) = (Vec::with_capacity(total), 0);
    let convert_view = |(row, &view): (usize, &u128)| {
        let converted = u128::from_le_bytes(view.to_le_bytes().map(convert));
        if view as u32 as usize <= INLINE_BYTES {
            // Neither the length nor the padding is a letter.
            inline_bits |= view;
            return converted;
        }
        let (length, prefix, offset) = (view as u32, (converted >> 32) as u32, bytes.len() as u32);
        bytes.extend_from_slice(texts.value(row).as_bytes());
        ByteView { length, prefix, buffer_index: 0, offset }.as_u128()
    };
    let views: Vec<u128> = texts.views().iter().enumerate().map(convert_view).collect();
    let buffer_bits = simd(
        #[inline(always)]
        || {
            bytes.iter_mut().fold(0, |bits, byte| {
                *byte = convert(*byte);
                bits | *byte
            })
        },
    );
    if (inline_bits | u128::from(buffer_bits)) & HIGH_BITS != 0 {
        return None;
    }
    let buffers: Arc<[Buffer]> = (!bytes.is_empty()).then(|| Buffer::from_vec(bytes)).into_iter().collect();
    // SAFETY: each view is a valid one with its text, in place or copied to buffer 0, mapped from ASCII to ASCII.
    Some(unsafe { StringViewArray::new_unchecked(views.into(), buffers, texts.nulls().cloned()) })
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::StringViewType;

    use super::*;

    fn texts(random: &mut fastrand::Rng, alphabet: &str) -> StringViewArray {
        let alphabet: Vec<char> = alphabet.chars().collect();
        let mut text = || {
            let text: String = (0..random.usize(..70)).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            (random.usize(..8) > 0).then_some(text)
        };
        (0..40).map(|_| text()).collect()
    }

    #[test]
    fn shared_and_copied_parts_make_a_valid_array() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (source, other) = (texts(&mut random, "ab\0é語"), texts(&mut random, "cé"));
            let (mut builder, mut expected) = (ViewBuilder::<StringViewType>::sharing(&source), Vec::new());
            for row in 0..source.len() {
                let text = if random.bool() { &source } else { &other }.value(row);
                let part = text.get(random.usize(..8)..random.usize(..40));
                match part {
                    Some(part) => builder.push_part(row, part),
                    None => builder.push_null(),
                }
                expected.push(part);
            }
            builder.truncate(35);
            let built = builder.finish();
            built.to_data().validate_full().unwrap();
            assert_eq!(built.iter().collect::<Vec<_>>(), expected[..35]);
        }
    }

    #[test]
    fn only_ascii_changes_case() {
        let mut random = fastrand::Rng::with_seed(2);
        for round in 0..100 {
            let source = texts(&mut random, "@AZ[`az{ 0");
            let convert = if round % 2 == 0 { str::to_uppercase } else { str::to_lowercase };
            let converted = ascii_case(&source, round % 2 == 0).unwrap();
            converted.to_data().validate_full().unwrap();
            assert_eq!(converted, source.iter().map(|text| text.map(convert)).collect::<StringViewArray>());
        }
        for text in ["é", "a long text that ends in é"] {
            assert!(ascii_case(&StringViewArray::from(vec![text]), true).is_none());
        }
    }

    #[test]
    fn strings_are_joined_as_one_by_one() {
        let mut random = fastrand::Rng::with_seed(13);
        for _ in 0..300 {
            let (rows, longest) = (random.usize(1..20), random.usize(..30));
            let part = |_| {
                let rows = if random.bool() { rows } else { 1 };
                let text =
                    |_| (0..random.usize(..=longest)).map(|_| random.choice(['a', 'é']).unwrap()).collect::<String>();
                StringViewArray::from_iter_values((0..rows).map(text))
            };
            let parts: Vec<StringViewArray> = (0..rows % 5).map(part).collect();
            let joined = |row| parts.iter().map(|part| part.value(row % part.len())).collect::<String>();
            let (expected, parts) = (StringViewArray::from_iter_values((0..rows).map(joined)), Vec::from_iter(&parts));
            let size = expected.iter().flatten().map(str::len).sum();
            let actual = concat_strings(&parts, rows, None, size).unwrap();
            actual.to_data().validate_full().unwrap();
            assert_eq!(actual, expected);
            assert!(size == 0 || concat_strings(&parts, rows, None, size - 1).is_none());
        }
    }
}
