//! Checksums and cryptographic hashes.

use md5::Md5;
use sha1::Sha1;
use sha2::digest::Digest;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::Pattern;
use super::encodings::encoder;
use crate::error::{Result, bail};
use crate::functions::Definition::Scalar;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["md5"],
        params: "expr",
        doc: "The MD5 hash of bytes, in hexadecimal.",
        examples: &[("md5('abc')", "900150983cd24fb0d6963f7d28e17f72")],
        definition: Scalar(|call| encoder(call, write_digest::<Md5>)),
    },
    Function {
        names: &["sha1", "sha"],
        params: "expr",
        doc: "The SHA-1 hash of bytes, in hexadecimal.",
        examples: &[("sha1('abc')", "a9993e364706816aba3e25717850c26c9cd0d89d")],
        definition: Scalar(|call| encoder(call, write_digest::<Sha1>)),
    },
    Function {
        names: &["sha2"],
        params: "expr, bitLength",
        doc: "The SHA-2 hash of bytes, in hexadecimal, with 224, 256 (or 0), 384 or 512 bits; NULL for other lengths.",
        examples: &[("sha2('abc', 224)", "23097d223405d8228642a477bda255b32aadbce4bda0b3f7e36c9da7")],
        definition: Scalar(sha2),
    },
    Function {
        names: &["crc32"],
        params: "expr",
        doc: "The CRC-32 checksum of bytes, as a BIGINT.",
        examples: &[("crc32('123456789')", "3421780262")],
        definition: Scalar(crc32),
    },
    Function {
        names: &["hmac"],
        params: "key, message, algorithm='SHA-256'",
        doc: "The authentication code of a message, as bytes, by MD5, SHA-1, SHA-224, SHA-256, SHA-384 or SHA-512.",
        examples: &[("hex(hmac('Jefe', 'what do ya want for nothing?', 'MD5'))", "750C783E6AB0B503EAA86E310A5DB738")],
        definition: Scalar(hmac),
    },
];

fn write_digest<D: Digest>(bytes: &[u8], out: &mut String) {
    let (digest, mut digits) = (D::digest(bytes), [[0; 2]; 64]);
    for (pair, byte) in digits.iter_mut().zip(&digest) {
        *pair = [byte >> 4, byte & 15].map(|digit| digit + if digit < 10 { b'0' } else { b'a' - 10 });
    }
    out.push_str(str::from_utf8(digits[..digest.len()].as_flattened()).unwrap_or_default());
}

fn sha2(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Binary, Type::Int])?;
    let kernel = Kernel::strict(Type::String, |args| {
        let (values, lengths) = (args.binaries(0), args.numbers::<i32>(1));
        args.write_strings(|row, out| {
            match lengths.at(row) {
                224 => write_digest::<Sha224>(values.at(row), out),
                0 | 256 => write_digest::<Sha256>(values.at(row), out),
                384 => write_digest::<Sha384>(values.at(row), out),
                512 => write_digest::<Sha512>(values.at(row), out),
                _ => return Ok(false),
            }
            Ok(true)
        })
    });
    Ok(kernel.never_fails())
}

fn crc32(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Binary])?;
    let kernel = Kernel::strict(Type::BigInt, |args| {
        let values = args.binaries(0);
        args.map(|row| Ok(i64::from(crc32fast::hash(values.at(row)))))
    });
    Ok(kernel.never_fails())
}

/// RFC 2104, for a hash whose blocks have `BLOCK` bytes.
fn authenticate<D: Digest, const BLOCK: usize>(key: &[u8], message: &[u8], out: &mut Vec<u8>) {
    let (hashed, mut block) = ((key.len() > BLOCK).then(|| D::digest(key)), [0; BLOCK]);
    let key = hashed.as_ref().map_or(key, |hashed| hashed.as_slice());
    block[..key.len()].copy_from_slice(key);
    let keyed =
        |pad: u8, data: &[u8]| D::new().chain_update(block.map(|byte| byte ^ pad)).chain_update(data).finalize();
    out.extend_from_slice(&keyed(0x5c, &keyed(0x36, message)));
}

fn hmac(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Binary, Type::Binary, Type::String])?;
    let algorithm = Pattern::<fn(&[u8], &[u8], &mut Vec<u8>)>::new(call, 2, |name| {
        Ok(match name.to_ascii_uppercase().replacen("SHA-", "SHA", 1).as_str() {
            "MD5" => authenticate::<Md5, 64>,
            "SHA1" => authenticate::<Sha1, 64>,
            "SHA224" => authenticate::<Sha224, 64>,
            "SHA256" => authenticate::<Sha256, 64>,
            "SHA384" => authenticate::<Sha384, 128>,
            "SHA512" => authenticate::<Sha512, 128>,
            _ => {
                bail!(INVALID_PARAMETER_VALUE, "'{name}' is none of MD5, SHA-1, SHA-224, SHA-256, SHA-384 and SHA-512")
            }
        })
    });
    Ok(Kernel::strict(Type::Binary, move |args| {
        let (keys, messages, mut algorithms) = (args.binaries(0), args.binaries(1), algorithm.reader(args));
        args.write_binaries(|row, out| {
            if keys.at(row).is_empty() {
                bail!(INVALID_PARAMETER_VALUE, "the key of `hmac` cannot be empty");
            }
            algorithms.at(row)?(keys.at(row), messages.at(row), out);
            Ok(true)
        })
    }))
}
