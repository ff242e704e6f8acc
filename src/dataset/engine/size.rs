//! How much memory elements take, which serde can tell by walking them.

use std::fmt;
use std::mem::needs_drop;

use serde::ser::{self, Serialize};

/// What an allocator adds to each allocation.
const ALLOCATION_BYTES: usize = 16;

/// The elements' own bytes, and about those that they own on the heap.
pub fn bytes_of<T: Serialize>(items: &[T]) -> usize {
    let mut heap = Heap::default();
    if needs_drop::<T>() {
        // A value that cannot be serialized is reported if it ever has to go to disk.
        items.iter().for_each(|item| _ = item.serialize(&mut heap));
    }
    size_of_val(items) + heap.bytes
}

/// Whether `skip_serializing_if` takes effect anywhere in a value.
pub fn skips_a_field<T: Serialize + ?Sized>(value: &T) -> bool {
    let mut heap = Heap::default();
    _ = value.serialize(&mut heap);
    heap.has_skipped
}

#[derive(Default)]
struct Heap {
    bytes: usize,
    has_skipped: bool,
}

type Walked<T = ()> = Result<T, fmt::Error>;

impl Heap {
    #[inline]
    fn allocation(&mut self, bytes: usize) -> Walked<&mut Heap> {
        self.bytes += ALLOCATION_BYTES + bytes;
        Ok(self)
    }

    /// For a value that lies in a collection's allocation.
    fn member<T: Serialize + ?Sized>(&mut self, value: &T) -> Walked {
        self.bytes += size_of_val(value);
        value.serialize(self)
    }
}

/// Methods for values that own nothing.
macro_rules! leaves {
    ($($method:ident($($argument:ty),*))*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Walked {
            Ok(())
        }
    )*};
}

/// Methods for values whose fields lie within them.
macro_rules! composites {
    ($($method:ident($($argument:ty),*))*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Walked<Self> {
            Ok(self)
        }
    )*};
}

/// Methods for values that wrap one other.
macro_rules! wrappers {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<T: Serialize + ?Sized>(self, $(_: $argument,)* value: &T) -> Walked {
            value.serialize(self)
        }
    )*};
}

type Name = &'static str;

impl ser::Serializer for &mut Heap {
    type Ok = ();
    type Error = fmt::Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    leaves! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_f32(f32) serialize_f64(f64) serialize_bool(bool) serialize_char(char)
        serialize_none() serialize_unit() serialize_unit_struct(Name) serialize_unit_variant(Name, u32, Name)
    }

    composites! {
        serialize_tuple(usize) serialize_tuple_struct(Name, usize) serialize_tuple_variant(Name, u32, Name, usize)
        serialize_struct(Name, usize) serialize_struct_variant(Name, u32, Name, usize)
    }

    wrappers! { serialize_some() serialize_newtype_struct(Name) serialize_newtype_variant(Name, u32, Name) }

    #[inline]
    fn serialize_str(self, text: &str) -> Walked {
        self.allocation(text.len()).map(drop)
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Walked {
        self.allocation(bytes.len()).map(drop)
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Walked<Self> {
        self.allocation(0)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Walked<Self> {
        self.allocation(0)
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }
}

/// Implements a trait for the parts of a value, each of which `$walk` measures.
macro_rules! parts {
    ($($kind:ident $($method:ident($($argument:ty)?))+ => $walk:expr $(, $skip:ident)?;)*) => {$(
        impl ser::$kind for &mut Heap {
            type Ok = ();
            type Error = fmt::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $argument,)? value: &T) -> Walked {
                $walk(self, value)
            })+

            $(fn $skip(&mut self, _: Name) -> Walked {
                self.has_skipped = true;
                Ok(())
            })?

            #[inline]
            fn end(self) -> Walked {
                Ok(())
            }
        }
    )*};
}

fn field<T: Serialize + ?Sized>(heap: &mut Heap, value: &T) -> Walked {
    value.serialize(heap)
}

parts! {
    SerializeSeq serialize_element() => Heap::member;
    SerializeMap serialize_key() serialize_value() => Heap::member;
    SerializeTuple serialize_element() => field;
    SerializeTupleStruct serialize_field() => field;
    SerializeTupleVariant serialize_field() => field;
    SerializeStruct serialize_field(Name) => field, skip_field;
    SerializeStructVariant serialize_field(Name) => field, skip_field;
}
