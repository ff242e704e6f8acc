//! Functions that a program adds to a session. They are declared and bound as the built-in ones are.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Aggregator, Call, Definition, Function, Kernel};
use crate::error::{Error, Result, bail};

/// A `bind` function that may hold state.
pub type Bind<T> = Arc<dyn Fn(&mut Call) -> Result<T> + Send + Sync>;

#[derive(Clone)]
pub enum Binder {
    Scalar(Bind<Kernel>),
    Aggregate(Bind<Aggregator>),
}

#[derive(Clone, Default)]
pub struct Registered(BTreeMap<&'static str, (&'static Function, Binder)>);

impl Registered {
    /// A name is never given a second meaning, since plans tell calls apart by their names.
    pub fn add(&mut self, name: &str, binder: Binder) -> Result<()> {
        let name = name.to_lowercase();
        if self.lookup(&name).is_some() {
            bail!(ROUTINE_ALREADY_EXISTS, "the function `{name}` exists already");
        }
        let function = declaration(name, matches!(binder, Binder::Aggregate(_)));
        self.0.insert(function.names[0], (function, binder));
        Ok(())
    }

    /// Finds a built-in or a registered function by its name in lower case.
    pub fn lookup(&self, name: &str) -> Option<&'static Function> {
        super::lookup(name).or_else(|| Some(self.0.get(name)?.0))
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> {
        self.0.keys().copied()
    }
}

impl fmt::Debug for Registered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}

/// Declarations last as long as the process, so all sessions share the one of each name and kind. It binds a call
/// through the registry of that call's session.
fn declaration(name: String, is_aggregate: bool) -> &'static Function {
    static DECLARED: Mutex<BTreeMap<(String, bool), &Function>> = Mutex::new(BTreeMap::new());
    DECLARED.lock().entry((name.clone(), is_aggregate)).or_insert_with(|| {
        let definition = match is_aggregate {
            true => Definition::Aggregate(|call| match binder(call) {
                Some(Binder::Aggregate(bind)) => bind(call),
                _ => Err(unregistered(call)),
            }),
            false => Definition::Scalar(|call| match binder(call) {
                Some(Binder::Scalar(bind)) => bind(call),
                _ => Err(unregistered(call)),
            }),
        };
        let names = vec![&*name.leak()].leak();
        Box::leak(Box::new(Function { names, params: "argument...", doc: "", examples: &[], definition }))
    })
}

fn binder(call: &Call) -> Option<Binder> {
    call.context.registered.0.get(call.name).map(|(_, binder)| binder.clone())
}

fn unregistered(call: &Call) -> Error {
    Error::internal(format!("`{}` is not registered in this session", call.name))
}
