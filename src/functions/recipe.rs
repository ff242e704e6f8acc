//! How a function was bound, as plain data, so that another process can bind it again.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use arrow::compute::SortOptions;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::datetime::{require_zone, zone_name};
use super::{
    Aggregator, Arguments, Call, Context, Definition, Generator, Kernel, WindowKernel, cast, collections, conditional,
};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::types::{Scalar, Type};

#[derive(Debug, Serialize, Deserialize)]
pub enum Recipe {
    Call(Recording),
    Cast {
        from: Type,
        to: Type,
        null_on_failure: bool,
        #[serde(serialize_with = "write_zone", deserialize_with = "read_zone")]
        zone: TimeZone,
    },
    /// The field at a position of a struct, or of each struct in an array.
    Field(Type, usize),
    Let(Type),
    /// With the name of the column.
    NotNull(Type, String),
    SortMaps(Type),
}

/// All that a `bind` function saw of a call. Given the same, it picks the same kernel, however the optimizer has
/// rewritten the arguments since.
#[derive(Debug, Serialize, Deserialize)]
pub struct Recording {
    name: String,
    count: usize,
    answers: Vec<Answer>,
    ignore_nulls: Option<bool>,
    /// Whether each key descends, and whether its NULLs come first.
    within_group: Vec<(bool, bool)>,
    #[serde(serialize_with = "write_zone", deserialize_with = "read_zone")]
    zone: TimeZone,
    now: i64,
    database: String,
}

/// What a method of [`Arguments`] gave. A failure is `None` or false.
#[derive(Clone, Debug, Serialize, Deserialize)]
enum Answer {
    Type(Option<Type>),
    Constant(Option<Scalar>),
    Flag(bool),
    Name(Option<String>),
    Arity(Option<usize>),
}

fn write_zone<S: Serializer>(zone: &TimeZone, serializer: S) -> Result<S::Ok, S::Error> {
    zone_name(zone).serialize(serializer)
}

fn read_zone<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TimeZone, D::Error> {
    require_zone(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}

/// What binding gives for one kind of function.
pub trait Implementation: Sized {
    fn of(recipe: &Recipe, context: &Context) -> Result<Self>;
}

macro_rules! implementation {
    ($($ty:ident of $definition:ident),*) => {$(
        impl Implementation for $ty {
            fn of(recipe: &Recipe, context: &Context) -> Result<$ty> {
                let Recipe::Call(call) = recipe else { return Err(mismatch()) };
                let Definition::$definition(bind) = call.definition(context)? else { return Err(mismatch()) };
                call.replay(*bind, context)
            }
        }
    )*};
}

implementation!(Aggregator of Aggregate, WindowKernel of Window, Generator of Generator);

impl Implementation for Kernel {
    fn of(recipe: &Recipe, context: &Context) -> Result<Kernel> {
        let Recipe::Call(call) = recipe else { return recipe.kernel() };
        let Definition::Scalar(bind) = call.definition(context)? else { return Err(mismatch()) };
        call.replay(*bind, context)
    }
}

fn mismatch() -> Error {
    Error::internal("a function binds otherwise than it did when the query was planned")
}

impl Recipe {
    /// Runs a `bind` function, and notes what it asks.
    pub fn record<T>(bind: fn(&mut Call) -> Result<T>, call: &mut Call) -> Result<(T, Recipe)> {
        let Call { name, context, ignore_nulls, .. } = *call;
        let within_group = call.within_group.iter().map(|key| (key.descending, key.nulls_first)).collect();
        let (count, keys) = (call.count(), std::mem::take(&mut call.within_group));
        let mut recorder = Recorder { args: &mut *call.args, answers: RefCell::default() };
        let mut recorded = Call { name, context, args: &mut recorder, ignore_nulls, within_group: keys };
        let implementation = bind(&mut recorded)?;
        (call.ignore_nulls, call.within_group) = (recorded.ignore_nulls, recorded.within_group);
        let recording = Recording {
            name: name.to_owned(),
            count,
            answers: recorder.answers.into_inner(),
            ignore_nulls,
            within_group,
            zone: context.config.time_zone.clone(),
            now: context.now,
            database: context.current_database.clone(),
        };
        Ok((implementation, Recipe::Call(recording)))
    }

    /// The kernel of anything but a call.
    pub fn kernel(&self) -> Result<Kernel> {
        Ok(match self {
            Recipe::Call(_) => return Err(mismatch()),
            Recipe::Cast { from, to, null_on_failure, zone } => cast::bind_in(from, to, *null_on_failure, zone)?,
            Recipe::Field(ty, position) => collections::extract(ty, *position),
            Recipe::Let(ty) => conditional::with_value(ty.clone()),
            Recipe::NotNull(ty, column) => conditional::not_null(ty.clone(), column.clone()),
            Recipe::SortMaps(ty) => conditional::sort_maps(ty.clone()),
        })
    }

    /// The name of the function, if it is not built in.
    pub fn registered_name(&self) -> Option<&str> {
        let Recipe::Call(call) = self else { return None };
        super::lookup(&call.name).is_none().then_some(&call.name)
    }
}

impl Recording {
    fn definition(&self, context: &Context) -> Result<&'static Definition> {
        let unknown = || Error::unsupported(format!("calling `{}` on a cluster whose workers lack it", self.name));
        Ok(&context.registered.lookup(&self.name).ok_or_else(unknown)?.definition)
    }

    fn replay<T>(&self, bind: fn(&mut Call) -> Result<T>, context: &Context) -> Result<T> {
        let config = Arc::new(Config { time_zone: self.zone.clone(), ..Config::clone(&context.config) });
        let context = &Context { config, now: self.now, current_database: self.database.clone(), ..context.clone() };
        let within_group =
            self.within_group.iter().map(|&(descends, first)| SortOptions::new(descends, first)).collect();
        let mut args = Replay { recording: self, next: Cell::new(0) };
        let ignore_nulls = self.ignore_nulls;
        let implementation =
            bind(&mut Call { name: &self.name, context, args: &mut args, ignore_nulls, within_group })?;
        if args.next.get() == self.answers.len() { Ok(implementation) } else { Err(mismatch()) }
    }
}

struct Recorder<'a> {
    args: &'a mut dyn Arguments,
    answers: RefCell<Vec<Answer>>,
}

impl Recorder<'_> {
    fn noted<T: Clone>(&self, value: T, answer: fn(T) -> Answer) -> T {
        self.answers.borrow_mut().push(answer(value.clone()));
        value
    }
}

impl Arguments for Recorder<'_> {
    fn count(&self) -> usize {
        self.args.count()
    }

    fn ty(&self, index: usize) -> Type {
        self.noted(self.args.ty(index), |ty| Answer::Type(Some(ty)))
    }

    fn constant(&self, index: usize) -> Option<Scalar> {
        self.noted(self.args.constant(index), Answer::Constant)
    }

    fn is_literal(&self, index: usize) -> bool {
        self.noted(self.args.is_literal(index), Answer::Flag)
    }

    fn name(&self, index: usize) -> Option<String> {
        self.noted(self.args.name(index), Answer::Name)
    }

    fn cast(&mut self, index: usize, to: &Type) -> Result<()> {
        let outcome = self.args.cast(index, to);
        self.noted(outcome, |outcome| Answer::Flag(outcome.is_ok()))
    }

    fn lambda_arity(&self, index: usize) -> Option<usize> {
        self.noted(self.args.lambda_arity(index), Answer::Arity)
    }

    fn bind_lambda(&mut self, index: usize, parameters: &[Type]) -> Result<Type> {
        let body = self.args.bind_lambda(index, parameters);
        self.noted(body, |body| Answer::Type(body.ok()))
    }
}

struct Replay<'a> {
    recording: &'a Recording,
    next: Cell<usize>,
}

impl Replay<'_> {
    fn next(&self) -> Option<Answer> {
        self.recording.answers.get(self.next.replace(self.next.get() + 1)).cloned()
    }

    fn next_type(&self) -> Option<Type> {
        if let Answer::Type(ty) = self.next()? { ty } else { None }
    }

    fn next_flag(&self) -> bool {
        matches!(self.next(), Some(Answer::Flag(true)))
    }
}

impl Arguments for Replay<'_> {
    fn count(&self) -> usize {
        self.recording.count
    }

    fn ty(&self, _: usize) -> Type {
        self.next_type().unwrap_or(Type::Null)
    }

    fn constant(&self, _: usize) -> Option<Scalar> {
        if let Answer::Constant(value) = self.next()? { value } else { None }
    }

    fn is_literal(&self, _: usize) -> bool {
        self.next_flag()
    }

    fn name(&self, _: usize) -> Option<String> {
        if let Answer::Name(name) = self.next()? { name } else { None }
    }

    fn cast(&mut self, _: usize, _: &Type) -> Result<()> {
        if self.next_flag() { Ok(()) } else { Err(mismatch()) }
    }

    fn lambda_arity(&self, _: usize) -> Option<usize> {
        if let Answer::Arity(arity) = self.next()? { arity } else { None }
    }

    fn bind_lambda(&mut self, _: usize, _: &[Type]) -> Result<Type> {
        self.next_type().ok_or_else(mismatch)
    }
}
