//! Single values for serde.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Batch;
use crate::error::{Error, Result};
use crate::types::{Scalar, Type};

/// The common kinds of value are spared the few hundred bytes of an Arrow stream.
#[derive(Serialize, Deserialize)]
enum Stored {
    Null,
    Integer(i128),
    Double(f64),
    Text(String),
    Arrow(Vec<u8>),
}

fn store(value: &Scalar) -> Result<Stored> {
    Ok(match (value.stored_integer(), value.as_f64(), value.as_str()) {
        _ if value.is_null() => Stored::Null,
        (Some(integer), ..) => Stored::Integer(integer),
        (_, Some(double), _) if *value.ty() == Type::Double => Stored::Double(double),
        (.., Some(text)) if *value.ty() == Type::String => Stored::Text(text.to_owned()),
        _ => Stored::Arrow(Batch::from_arrays([value.array().clone()], 1).to_ipc()?.bytes),
    })
}

fn restore(ty: Type, stored: Stored) -> Result<Scalar> {
    let value = match stored {
        Stored::Null => Some(Scalar::null(ty)),
        Stored::Integer(integer) => Scalar::integer(ty, integer),
        Stored::Double(double) => Some(double.into()),
        Stored::Text(text) => Some(text.into()),
        Stored::Arrow(bytes) => {
            let array = Batch::from_ipc(bytes.into())?.to_arrays()?.pop();
            array.filter(|it| it.len() == 1 && *it.data_type() == ty.to_arrow()).map(|it| Scalar::at(ty, &it, 0))
        }
    };
    value.ok_or_else(|| Error::internal("a stored value does not fit its type"))
}

impl Serialize for Scalar {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.ty(), store(self).map_err(serde::ser::Error::custom)?).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Scalar, D::Error> {
        let (ty, stored) = Deserialize::deserialize(deserializer)?;
        restore(ty, stored).map_err(serde::de::Error::custom)
    }
}
