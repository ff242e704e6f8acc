//! The type of JSON values, as Spark infers it.

use std::collections::BTreeMap;

use super::super::schema::{merge, written_decimal};
use super::{Parsed, Parser, Settings, Token};
use crate::types::{Field, Type};

/// What the values seen so far have in common. Values that have nothing in common are strings.
#[derive(Clone, Debug)]
pub enum Inferred {
    Leaf(Type),
    /// Numbers, among them an integer whose digits a DOUBLE would change, if the settings forbid that.
    Digits(Type),
    Array(Box<Inferred>),
    Object(BTreeMap<String, Inferred>),
}

impl Default for Inferred {
    fn default() -> Inferred {
        Inferred::Leaf(Type::Null)
    }
}

impl Inferred {
    /// Takes in the parser's next value. Of malformed text, what came before the fault stays.
    pub fn add(&mut self, parser: &mut Parser, settings: &Settings) -> Parsed<()> {
        let token = parser.token()?;
        match (&*self, token) {
            (Inferred::Leaf(Type::Null), Token::Array) => *self = Inferred::Array(Box::default()),
            (Inferred::Leaf(Type::Null), Token::Object) => *self = Inferred::Object(BTreeMap::new()),
            _ => {}
        }
        match (&mut *self, token) {
            (Inferred::Array(element), Token::Array) => {
                while parser.next_element()? {
                    element.add(parser, settings)?;
                }
            }
            (Inferred::Object(fields), Token::Object) => {
                let mut scratch = String::new();
                while let Some(key) = parser.next_key()? {
                    let key = key.text(&mut scratch);
                    match fields.get_mut(key) {
                        Some(field) => field.add(parser, settings)?,
                        None => fields.entry(key.to_string()).or_default().add(parser, settings)?,
                    }
                }
            }
            (Inferred::Leaf(Type::String), _) | (_, Token::Null) => parser.skip_rest(token)?,
            (_, Token::Integer(digits)) if settings.keeps_digits && !double_keeps(digits) => {
                self.merge(Inferred::digits(leaf_type(token, settings)));
            }
            _ => {
                parser.skip_rest(token)?;
                self.merge(Inferred::Leaf(leaf_type(token, settings)));
            }
        }
        Ok(())
    }

    fn digits(ty: Type) -> Inferred {
        if matches!(ty, Type::Double | Type::String) { Inferred::Leaf(Type::String) } else { Inferred::Digits(ty) }
    }

    pub fn merge(&mut self, other: Inferred) {
        match (&mut *self, other) {
            (_, Inferred::Leaf(Type::Null)) => {}
            (Inferred::Leaf(Type::Null), other) => *self = other,
            (Inferred::Leaf(ty), Inferred::Leaf(other)) => *ty = merge(ty, &other, &Type::String),
            (Inferred::Leaf(ty) | Inferred::Digits(ty), Inferred::Leaf(other) | Inferred::Digits(other)) => {
                *self = Inferred::digits(merge(ty, &other, &Type::String));
            }
            (Inferred::Array(element), Inferred::Array(other)) => element.merge(*other),
            (Inferred::Object(fields), Inferred::Object(others)) => {
                others.into_iter().for_each(|(name, other)| fields.entry(name).or_default().merge(other));
            }
            _ => *self = Inferred::Leaf(Type::String),
        }
    }

    /// The type, with fields in the order of their names. Fields that are always `{}` are left out.
    pub fn finish(&self, settings: &Settings) -> Type {
        self.known_type(settings).unwrap_or_else(|| match self {
            Inferred::Leaf(_) | Inferred::Digits(_) => Type::String,
            Inferred::Array(element) => Type::array(element.finish(settings)),
            Inferred::Object(_) => Type::Struct([].into()),
        })
    }

    fn known_type(&self, settings: &Settings) -> Option<Type> {
        match self {
            Inferred::Leaf(Type::Null) => (!settings.drops_null_fields).then_some(Type::String),
            Inferred::Leaf(ty) | Inferred::Digits(ty) => Some(ty.clone()),
            Inferred::Array(element) => element.known_type(settings).map(Type::array),
            Inferred::Object(fields) => {
                let named = fields.iter().filter(|(name, _)| !name.is_empty());
                let fields: Vec<Field> =
                    named.filter_map(|(name, field)| Some(Field::new(name, field.known_type(settings)?))).collect();
                (!fields.is_empty()).then(|| Type::Struct(fields.into()))
            }
        }
    }
}

/// Whether an integer shows the same digits once it is a DOUBLE.
pub(super) fn double_keeps(digits: &str) -> bool {
    digits.len() <= f64::DIGITS as usize || digits.parse::<f64>().is_ok_and(|value| value.to_string() == digits)
}

fn leaf_type(token: Token, settings: &Settings) -> Type {
    let decimal = |number| written_decimal(number).map(|(precision, scale)| Type::Decimal(precision, scale));
    let preferred = |number| settings.prefers_decimal.then(|| decimal(number)).flatten();
    match token {
        Token::String(quoted) => match quoted.plain() {
            Some("") => Type::Null,
            Some(text) if let Some(decimal) = preferred(text) => decimal,
            Some(text) if settings.infers_timestamps && settings.formats.of(&Type::Timestamp).parse(text).is_some() => {
                Type::Timestamp
            }
            _ => Type::String,
        },
        _ if settings.primitives_as_string => Type::String,
        Token::Boolean(_) => Type::Boolean,
        Token::Integer(digits) if digits.len() < 19 || digits.parse::<i64>().is_ok() => Type::BigInt,
        Token::Integer(digits) => decimal(digits).unwrap_or(Type::Double),
        Token::Real(number) => preferred(number).unwrap_or(Type::Double),
        Token::Null | Token::Array | Token::Object => Type::String,
    }
}
