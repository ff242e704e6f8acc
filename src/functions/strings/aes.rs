//! AES encryption, in Spark's layout: any initialization vector, and then the ciphertext.

use aes::cipher::block_padding::Pkcs7;
use aes::cipher::consts::{U12, U16};
use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt, BlockModeDecrypt, BlockModeEncrypt, BlockSizeUser};
use aes::cipher::{KeyInit, KeyIvInit};
use aes::{Aes128, Aes192, Aes256};
use aes_gcm::aead::Generate;
use aes_gcm::{AeadInOut, AesGcm};

use crate::error::{Error, Result, bail, error};
use crate::functions::Definition::Scalar;
use crate::functions::args::OnFailure;
use crate::functions::{Call, Function, Kernel};
use crate::types::Type;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["aes_encrypt"],
        params: "expr, key, mode='GCM', padding='DEFAULT', iv='', aad=''",
        doc: "Encrypts bytes with a key of 16, 24 or 32 bytes, in GCM mode, or in CBC or ECB mode with PKCS padding. \
              The initialization vector is random unless it is given. Only GCM authenticates `aad`.",
        examples: &[("aes_decrypt(aes_encrypt('zeo', 'sixteen byte key'), 'sixteen byte key')", "zeo")],
        definition: Scalar(encrypt),
    },
    Function {
        names: &["aes_decrypt"],
        params: "expr, key, mode='GCM', padding='DEFAULT', aad=''",
        doc: "Undoes `aes_encrypt`.",
        examples: &[("aes_decrypt(aes_encrypt('zeo', 'sixteen byte key', 'CBC'), 'sixteen byte key', 'CBC')", "zeo")],
        definition: Scalar(|call| decrypt(call, OnFailure::Raise)),
    },
    Function {
        names: &["try_aes_decrypt"],
        params: "expr, key, mode='GCM', padding='DEFAULT', aad=''",
        doc: "As `aes_decrypt`, with NULL for what cannot be decrypted.",
        examples: &[("try_aes_decrypt(aes_encrypt('zeo', 'sixteen byte key'), 'a wrong key here')", "NULL")],
        definition: Scalar(|call| decrypt(call, OnFailure::Null)),
    },
];

const BLOCK_BYTES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Ecb,
    Cbc,
    Gcm,
}

impl Mode {
    fn new(mode: &str, padding: &str, aad: &[u8]) -> Result<Mode> {
        let modes = [("ECB", "PKCS", Mode::Ecb), ("CBC", "PKCS", Mode::Cbc), ("GCM", "NONE", Mode::Gcm)];
        let fits = |(name, usual_padding, _): &(&str, &str, Mode)| {
            mode.eq_ignore_ascii_case(name)
                && [usual_padding, "DEFAULT"].iter().any(|known| padding.eq_ignore_ascii_case(known))
        };
        match modes.into_iter().find(fits) {
            Some((.., known)) if known == Mode::Gcm || aad.is_empty() => Ok(known),
            Some(_) => Err(Error::unsupported(format!("AES-{mode} with additional authenticated data"))),
            None => Err(Error::unsupported(format!("AES-{mode} with the padding {padding}"))),
        }
    }

    fn iv_bytes(self) -> usize {
        match self {
            Mode::Ecb => 0,
            Mode::Cbc => BLOCK_BYTES,
            Mode::Gcm => 12,
        }
    }
}

/// One encryption or decryption.
#[derive(Clone, Copy)]
struct Job<'a> {
    encrypts: bool,
    mode: Mode,
    key: &'a [u8],
    iv: &'a [u8],
    aad: &'a [u8],
}

impl Job<'_> {
    /// Works on `data` in place.
    fn run(&self, data: &mut Vec<u8>) -> Result<()> {
        let done = match self.key.len() {
            16 => self.run_with::<Aes128>(data),
            24 => self.run_with::<Aes192>(data),
            32 => self.run_with::<Aes256>(data),
            length => bail!(INVALID_PARAMETER_VALUE, "an AES key has 16, 24 or 32 bytes, but this one has {length}"),
        };
        done.ok_or_else(undecryptable)
    }

    fn run_with<C>(&self, data: &mut Vec<u8>) -> Option<()>
    where
        C: BlockCipherEncrypt + BlockCipherDecrypt + BlockSizeUser<BlockSize = U16> + KeyInit,
    {
        let (Job { key, iv, aad, .. }, length) = (*self, data.len());
        if self.encrypts && self.mode != Mode::Gcm {
            data.resize(length + BLOCK_BYTES, 0);
        }
        let gcm = || AesGcm::<C, U12>::new_from_slice(key).ok();
        let result = match (self.mode, self.encrypts) {
            (Mode::Gcm, true) => return gcm()?.encrypt_in_place(iv.try_into().ok()?, aad, data).ok(),
            (Mode::Gcm, false) => return gcm()?.decrypt_in_place(iv.try_into().ok()?, aad, data).ok(),
            (Mode::Cbc, true) => {
                cbc::Encryptor::<C>::new_from_slices(key, iv).ok()?.encrypt_padded::<Pkcs7>(data, length).ok()
            }
            (Mode::Cbc, false) => {
                cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded::<Pkcs7>(data).ok()
            }
            (Mode::Ecb, true) => {
                ecb::Encryptor::<C>::new_from_slice(key).ok()?.encrypt_padded::<Pkcs7>(data, length).ok()
            }
            (Mode::Ecb, false) => ecb::Decryptor::<C>::new_from_slice(key).ok()?.decrypt_padded::<Pkcs7>(data).ok(),
        };
        let length = result?.len();
        data.truncate(length);
        Some(())
    }
}

fn undecryptable() -> Error {
    error!(INVALID_PARAMETER_VALUE, "the bytes cannot be decrypted with this key, mode and additional data")
}

fn encrypt(call: &mut Call) -> Result<Kernel> {
    call.coerce_to(&[Type::Binary, Type::Binary, Type::String, Type::String, Type::Binary])?;
    let kernel = Kernel::strict(Type::Binary, |args| {
        let [inputs, keys, ivs, aads] = [0, 1, 4, 5].map(|index| args.binaries(index));
        let (modes, paddings) = (args.strings(2), args.strings(3));
        args.write_binaries(|row, out| {
            let mode = Mode::new(modes.at(row), paddings.at(row), aads.at(row))?;
            let iv = match ivs.at(row) {
                [] => &<[u8; BLOCK_BYTES]>::generate()[..mode.iv_bytes()],
                iv if iv.len() == mode.iv_bytes() => iv,
                _ => bail!(INVALID_PARAMETER_VALUE, "AES-{} takes an IV of {} bytes", modes.at(row), mode.iv_bytes()),
            };
            out.extend_from_slice(inputs.at(row));
            Job { encrypts: true, mode, key: keys.at(row), iv, aad: aads.at(row) }.run(out)?;
            out.splice(..0, iv.iter().copied());
            Ok(true)
        })
    });
    // Equal rows must not share a random IV.
    let is_ecb =
        call.constant(2).is_some_and(|mode| mode.as_str().is_some_and(|mode| mode.eq_ignore_ascii_case("ECB")));
    let has_iv = call.constant(4).is_some_and(|iv| iv.as_bytes().is_some_and(|iv| !iv.is_empty()));
    Ok(if is_ecb || has_iv { kernel } else { kernel.nondeterministic() })
}

fn decrypt(call: &mut Call, on_failure: OnFailure) -> Result<Kernel> {
    call.coerce_to(&[Type::Binary, Type::Binary, Type::String, Type::String, Type::Binary])?;
    let kernel = Kernel::strict(Type::Binary, move |args| {
        let [inputs, keys, aads] = [0, 1, 4].map(|index| args.binaries(index));
        let (modes, paddings) = (args.strings(2), args.strings(3));
        let decrypt = |row, out: &mut Vec<u8>| {
            let mode = Mode::new(modes.at(row), paddings.at(row), aads.at(row))?;
            let (iv, ciphertext) = inputs.at(row).split_at_checked(mode.iv_bytes()).ok_or_else(undecryptable)?;
            out.extend_from_slice(ciphertext);
            Job { encrypts: false, mode, key: keys.at(row), iv, aad: aads.at(row) }.run(out)
        };
        args.write_binaries(|row, out| match decrypt(row, out) {
            Err(error) if on_failure == OnFailure::Raise => Err(error),
            done => Ok(done.is_ok()),
        })
    });
    Ok(kernel.failing(on_failure))
}
