//! Plans as bytes. A bound function travels as its recipe, and is bound again where it arrives.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::error::{Error, Result};
use crate::functions::{Context, Implementation, Recipe, TaskSeeds};
use crate::plan::Bound;

/// What serde has no way to pass to and from the functions deep in a plan.
#[derive(Default)]
struct Journey {
    context: Option<Context>,
    registered: BTreeSet<String>,
    failure: Option<Error>,
}

thread_local!(static JOURNEY: RefCell<Journey> = RefCell::default());

fn journey<T>(context: Option<Context>, work: impl FnOnce() -> postcard::Result<T>) -> Result<(T, BTreeSet<String>)> {
    JOURNEY.set(Journey { context, ..Journey::default() });
    let (outcome, Journey { registered, failure, .. }) = (work(), JOURNEY.take());
    Ok((outcome.map_err(|cause| failure.unwrap_or_else(|| Error::internal(cause)))?, registered))
}

fn failed(error: Error) -> String {
    JOURNEY.with_borrow_mut(|journey| journey.failure.insert(error).to_string())
}

/// The bytes of anything that holds expressions, and the names of the registered functions that those call.
pub fn pack(value: &impl Serialize) -> Result<(Vec<u8>, BTreeSet<String>)> {
    journey(None, || postcard::to_stdvec(value))
}

/// The inverse of [`pack`].
pub fn unpack<T: DeserializeOwned>(bytes: &[u8], context: Context) -> Result<T> {
    journey(Some(context), || postcard::from_bytes(bytes)).map(|(value, _)| value)
}

impl<T> Serialize for Bound<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let refusal = || {
            serde::ser::Error::custom(failed(Error::unsupported(format!(
                "running the Rust closure `{}` on a cluster",
                self.name
            ))))
        };
        let recipe = self.recipe.as_ref().ok_or_else(refusal)?;
        JOURNEY.with_borrow_mut(|journey| journey.registered.extend(recipe.registered_name().map(str::to_owned)));
        (&self.name, recipe).serialize(serializer)
    }
}

impl<'de, T: Implementation> Deserialize<'de> for Bound<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Bound<T>, D::Error> {
        let (name, recipe): (Arc<str>, Recipe) = Deserialize::deserialize(deserializer)?;
        let bind = |journey: &mut Journey| {
            let context =
                journey.context.as_mut().ok_or_else(|| Error::internal("a plan is read without a context"))?;
            // Each call gets random numbers of its own.
            if let Some(TaskSeeds { seed, .. }) = &mut context.task {
                *seed = fastrand::Rng::with_seed(*seed).u64(..);
            }
            T::of(&recipe, context)
        };
        let implementation = JOURNEY.with_borrow_mut(bind).map_err(|error| serde::de::Error::custom(failed(error)))?;
        Ok(Bound::with_recipe(&name, implementation, recipe))
    }
}
