//! Functions that count, classify or replace single characters.

use std::sync::Arc;

use arrow::array::AsArray;

use super::substring::char_count;
use super::{Slices, text_type};
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;
use crate::vector::{INLINE_BYTES, Vector, ascii_case};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["length", "len", "char_length", "character_length"],
        params: "expr",
        doc: "The number of characters of a string, or of bytes of a BINARY.",
        examples: &[("length('café ')", "5")],
        definition: Scalar(length),
    },
    Function {
        names: &["octet_length"],
        params: "expr",
        doc: "The number of bytes of a string or a BINARY.",
        examples: &[("octet_length('café')", "5")],
        definition: Scalar(|call| byte_length(call, 1)),
    },
    Function {
        names: &["bit_length"],
        params: "expr",
        doc: "The number of bits of a string or a BINARY.",
        examples: &[("bit_length('café')", "40")],
        definition: Scalar(|call| byte_length(call, 8)),
    },
    Function {
        names: &["lower", "lcase"],
        params: "str",
        doc: "Puts a string in lower case.",
        examples: &[("lower('CAFÉ')", "café")],
        definition: Scalar(|call| change_case(call, false)),
    },
    Function {
        names: &["upper", "ucase"],
        params: "str",
        doc: "Puts a string in upper case.",
        examples: &[("upper('Straße')", "STRASSE")],
        definition: Scalar(|call| change_case(call, true)),
    },
    Function {
        names: &["initcap"],
        params: "str",
        doc: "Capitalizes the first letter of the string and each one after a space, and lowers the rest.",
        examples: &[("initcap('nEW york-city')", "New York-city")],
        definition: Scalar(|call| super::rewrite(call, initcap)),
    },
    Function {
        names: &["ascii"],
        params: "str",
        doc: "The code point of the first character, or 0 for an empty string.",
        examples: &[("ascii('Zeolite')", "90")],
        definition: Scalar(|call| {
            super::measure(call, Type::Int, |text| text.chars().next().map_or(0, |first| first as i32))
        }),
    },
    Function {
        names: &["chr", "char"],
        params: "n",
        doc: "The character whose code is `n` modulo 256; empty if `n` is negative.",
        examples: &[("chr(90)", "Z")],
        definition: Scalar(chr),
    },
    Function {
        names: &["translate"],
        params: "input, from, to",
        doc: "Replaces each character of `from` by the one at its position in `to`, or drops it if `to` is shorter.",
        examples: &[("translate('1.234,5', ',.', '.')", "1234.5")],
        definition: Scalar(translate),
    },
    Function {
        names: &["mask"],
        params: "str, upperChar='X', lowerChar='x', digitChar='n', otherChar=NULL",
        doc: "Hides capitals, small letters, digits and other characters each behind one character; NULL keeps a kind.",
        examples: &[
            ("mask('Gate 4b')", "Xxxx nx"),
            ("mask('Gate 4b', digitChar => NULL, otherChar => '_')", "Xxxx_4x"),
        ],
        definition: Scalar(mask),
    },
    Function {
        names: &["soundex"],
        params: "str",
        doc: "The American Soundex code of a name. A string that starts with no ASCII letter stays as it is.",
        examples: &[("soundex('Tymczak')", "T522")],
        definition: Scalar(|call| super::rewrite(call, soundex)),
    },
    Function {
        names: &["luhn_check"],
        params: "str",
        doc: "Tests whether a string of digits ends in its Luhn check digit, as the number of a card does.",
        examples: &[("luhn_check('18')", "true"), ("luhn_check('19')", "false")],
        definition: Scalar(|call| super::measure(call, Type::Boolean, passes_luhn)),
    },
];

fn length(call: &mut Call) -> Result<Kernel> {
    if call.ty(0) == Type::Binary {
        return byte_length(call, 1);
    }
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::strict(Type::Int, |args| {
        const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);
        let array = args.array(0)?;
        let texts = array.as_string_view();
        let count = |(row, &view): (usize, &u128)| match view as u32 as usize {
            bytes @ ..=INLINE_BYTES if view & HIGH_BITS == 0 => bytes as i32,
            _ => char_count(texts.value(row)) as i32,
        };
        Ok(args.column(texts.views().iter().enumerate().map(count).collect()))
    });
    Ok(kernel.never_fails())
}

fn byte_length(call: &mut Call, per_byte: i32) -> Result<Kernel> {
    call.coerce_to(&[text_type(call, [0])])?;
    let kernel = Kernel::strict(Type::Int, move |args| {
        let array = args.array(0)?;
        let views = array.as_string_view_opt().map_or_else(|| array.as_binary_view().views(), |texts| texts.views());
        Ok(args.column(views.iter().map(|&view| (view as i32).wrapping_mul(per_byte)).collect()))
    });
    Ok(kernel.never_fails())
}

fn change_case(call: &mut Call, upper: bool) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    Ok(case_kernel(upper))
}

pub(super) fn case_kernel(upper: bool) -> Kernel {
    let kernel = Kernel::strict(Type::String, move |args| {
        if let Some(converted) = ascii_case(args.array(0)?.as_string_view(), upper) {
            return Ok(Vector::Flat(Arc::new(converted)));
        }
        Slices::edit(args, |_, text, out| {
            push_in_case(text, upper, out);
            Ok(true)
        })
    });
    kernel.never_fails()
}

#[inline]
fn push_in_case(text: &str, upper: bool, out: &mut String) {
    if text.is_ascii() {
        let start = out.len();
        out.push_str(text);
        if upper { out[start..].make_ascii_uppercase() } else { out[start..].make_ascii_lowercase() }
    } else {
        out.push_str(&if upper { text.to_uppercase() } else { text.to_lowercase() });
    }
}

fn initcap(text: &str, out: &mut String) {
    for word in text.split_inclusive(' ') {
        let Some(first) = word.chars().next() else { continue };
        match first {
            _ if first.is_ascii() => out.push(first.to_ascii_uppercase()),
            // These digraphs have a form of their own for titles.
            'Ǆ'..='ǌ' => out.push(['ǅ', 'ǈ', 'ǋ'][(first as usize - 'Ǆ' as usize) / 3]),
            'Ǳ'..='ǳ' => out.push('ǲ'),
            _ => {
                let mut capitals = first.to_uppercase();
                out.extend(capitals.next());
                out.extend(capitals.flat_map(char::to_lowercase));
            }
        }
        push_in_case(&word[first.len_utf8()..], false, out);
    }
}

/// `reverse` of a string.
pub fn reverse_text(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::strict(Type::String, |args| {
        let texts = args.strings(0);
        args.print(|row, out| match texts.at(row) {
            text if text.is_ascii() => write_ascii(text.bytes().rev(), out),
            text => out.extend(text.chars().rev()),
        })
    });
    Ok(kernel.never_fails())
}

/// Fills an empty buffer. Checking the bytes at the end is faster than encoding each character.
#[inline]
fn write_ascii(ascii: impl Iterator<Item = u8>, out: &mut String) {
    let mut bytes = std::mem::take(out).into_bytes();
    bytes.extend(ascii);
    *out = String::from_utf8(bytes).unwrap_or_default();
}

fn chr(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::BigInt])?;
    let kernel = Kernel::strict(Type::String, |args| {
        let codes = args.numbers::<i64>(0);
        args.print(|row, out| out.extend((codes.at(row) >= 0).then(|| char::from(codes.at(row) as u8))))
    });
    Ok(kernel.never_fails())
}

/// What each character becomes; `None` drops it.
struct Translation {
    ascii: [Option<char>; 128],
    /// `ascii` again, if it maps each character to an ASCII one.
    bytes: Option<[u8; 128]>,
    others: hashbrown::HashMap<char, Option<char>>,
}

impl Translation {
    fn new(from: &str, to: &str) -> Translation {
        let (mut to, mut others) = (to.chars(), hashbrown::HashMap::new());
        for from in from.chars() {
            others.entry(from).or_insert(to.next().filter(|&to| to != '\0'));
        }
        let ascii =
            std::array::from_fn(|code| char::from(code as u8)).map(|from| others.remove(&from).unwrap_or(Some(from)));
        let is_ascii = ascii.iter().all(|to: &Option<char>| to.is_some_and(|to| to.is_ascii()));
        Translation { ascii, bytes: is_ascii.then(|| ascii.map(|to| to.unwrap_or_default() as u8)), others }
    }

    #[inline]
    fn of(&self, from: char) -> Option<char> {
        *self.ascii.get(from as usize).or_else(|| self.others.get(&from)).unwrap_or(&Some(from))
    }
}

fn translate(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::String])?;
    let kernel = Kernel::strict(Type::String, |args| {
        let (froms, tos, mut latest) = (args.strings(1), args.strings(2), None);
        let is_constant = args.vectors()[1..].iter().all(|vector| matches!(vector, Vector::Constant { .. }));
        Slices::edit(args, |row, text, out| {
            let sets = || (froms.at(row), tos.at(row));
            latest.take_if(|(known, _)| !is_constant && *known != sets());
            let (_, translation) = latest.get_or_insert_with(|| (sets(), Translation::new(sets().0, sets().1)));
            match &translation.bytes {
                Some(bytes) if text.is_ascii() => {
                    write_ascii(text.bytes().map(|from| bytes[usize::from(from & 127)]), out)
                }
                _ => text.chars().filter_map(|from| translation.of(from)).for_each(|to| out.push(to)),
            }
            Ok(true)
        })
    });
    Ok(kernel.never_fails())
}

fn mask(call: &mut Call) -> Result<Kernel> {
    super::require_strings(call, call.count())?;
    let cover = |index| match call.require_constant(index)?.as_str().map(str::parse::<char>).transpose() {
        Ok(cover) => Ok(cover),
        Err(_) => bail!(DATATYPE_MISMATCH, "argument {} of `mask` must be one character", index + 1),
    };
    let (upper, lower, digit, other) = (cover(1)?, cover(2)?, cover(3)?, cover(4)?);
    let masked = move |next: char| match next {
        _ if next.is_uppercase() => upper,
        _ if next.is_lowercase() => lower,
        _ if next.is_numeric() => digit,
        _ => other,
    };
    let kernel = Kernel::lenient(Type::String, move |args| {
        let texts = args.strings(0);
        args.write_strings(|row, out| {
            out.extend(texts.get(row).unwrap_or_default().chars().map(|next| masked(next).unwrap_or(next)));
            Ok(!texts.is_null(row))
        })
    });
    Ok(kernel.never_fails())
}

fn soundex(text: &str, out: &mut String) {
    // `0` parts two equal codes, and `-` does not.
    const CODES: &[u8; 26] = b"0123012-02245501262301-202";
    let code = |byte: u8| CODES.get(usize::from(byte.to_ascii_uppercase().wrapping_sub(b'A'))).copied();
    let Some(mut previous) = text.bytes().next().and_then(code) else { return out.push_str(text) };
    out.push(char::from(text.as_bytes()[0].to_ascii_uppercase()));
    for next in text.bytes().skip(1).map(|byte| code(byte).unwrap_or(b'0')).filter(|&next| next != b'-') {
        if next != b'0' && next != previous && out.len() < 4 {
            out.push(char::from(next));
        }
        previous = next;
    }
    out.push_str(&"000"[out.len() - 1..]);
}

fn passes_luhn(text: &str) -> bool {
    let weighted = |(place, byte): (usize, u8)| {
        let value = u64::from(char::from(byte).to_digit(10)?) << (place % 2);
        Some(value / 10 + value % 10)
    };
    !text.is_empty()
        && text.bytes().rev().enumerate().map(weighted).sum::<Option<u64>>().is_some_and(|sum| sum % 10 == 0)
}
