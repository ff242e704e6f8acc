//! A session as one statement sees it.

use std::collections::HashMap;
use std::sync::Arc;

use super::session::ids;
use super::{DataFrame, Session};
use crate::analyzer::Analyzer;
use crate::catalog::{Catalog, Origin};
use crate::config::{Config, Inference};
use crate::error::Result;
use crate::formats::{self, MemoryTable};
use crate::functions::Context;
use crate::plan::Query;
use crate::plan::unresolved::{Parameter, Relation, Target};
use crate::types::{Field, Scalar};
use crate::vector::Batch;
use crate::{optimizer, sql};

/// It numbers the rows of a whole table, of which a task has only a part.
const RULE_FOR_ONE_MACHINE: &str = "FetchWinnersLate";

pub type Parameters = HashMap<Parameter, Scalar>;

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub session: Session,
    pub catalog: Arc<Catalog>,
    /// What queries read: `catalog`, with rows in place of what is cached.
    readable: Arc<Catalog>,
    pub context: Context,
    pub parameters: Parameters,
}

impl Snapshot {
    pub fn new(session: Session, config: Arc<Config>, catalog: Arc<Catalog>, parameters: Parameters) -> Snapshot {
        let context = Context {
            config,
            now: jiff::Timestamp::now().as_microsecond(),
            current_database: catalog.current_database().to_owned(),
            parse_type: sql::parse_type,
            registered: session.extensions().functions,
            task: None,
        };
        let readable = session.cache().overlay(&catalog);
        Snapshot { session, catalog, readable, context, parameters }
    }

    /// The session as it is now, for the same statement.
    pub fn renewed(&self) -> Snapshot {
        self.session.snapshot(self.parameters.clone())
    }

    pub fn with_parameters(&self, parameters: Parameters) -> Snapshot {
        Snapshot { parameters, ..self.clone() }
    }

    /// For checking a definition against the other definitions, and not against their cached rows.
    pub fn uncached(self) -> Snapshot {
        Snapshot { readable: self.catalog.clone(), ..self }
    }

    pub fn config(&self) -> &Config {
        &self.context.config
    }

    pub fn analyzer(&self) -> Analyzer<'_> {
        Analyzer::new(&self.readable, &self.context, ids()).with_parameters(&self.parameters)
    }

    pub fn name(&self, target: &Target) -> Result<Vec<String>> {
        self.analyzer().name(&target.name)
    }

    pub fn origin(&self) -> Origin {
        Origin { database: self.context.current_database.clone(), time_zone: self.config().time_zone.clone() }
    }

    pub fn frame(&self, relation: Arc<Relation>) -> Result<DataFrame> {
        DataFrame::new(self, relation)
    }

    /// A DataFrame of rows that are at hand.
    pub fn local(&self, fields: Vec<Field>, batches: Vec<Batch>) -> Result<DataFrame> {
        self.frame(local_relation(fields, batches))
    }

    pub fn optimize(&self, query: Query, trace: Option<&mut Vec<optimizer::Step>>) -> Result<Query> {
        let (extensions, mut context) = (self.session.extensions(), self.context.clone());
        if extensions.cluster.is_some() {
            Arc::make_mut(&mut context.config).excluded_rules.push(RULE_FOR_ONE_MACHINE.to_owned());
        }
        optimizer::optimize(query, &context, ids(), &extensions.rules, trace)
    }

    /// Does `work`, and again with more thorough inference for as long as it fails in a way that a guessed schema could
    /// explain.
    pub fn replanning<T>(&self, mut work: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        let (mut outcome, mut inference) = (work(self), self.config().inference);
        while let Some(next) = outcome.as_ref().err().and_then(formats::retry_with).filter(|next| *next > inference) {
            inference = next;
            outcome = work(&self.inferring(inference));
        }
        outcome
    }

    pub fn inferring(&self, inference: Inference) -> Snapshot {
        let mut snapshot = self.clone();
        Arc::make_mut(&mut snapshot.context.config).inference = inference;
        snapshot
    }

    /// All the rows of the query that `analyze` gives, fit to be kept.
    pub fn collect(&self, analyze: impl Fn(Analyzer) -> Result<Query>) -> Result<(Vec<Field>, Vec<Batch>)> {
        self.replanning(|snapshot| snapshot.execute(analyze(snapshot.analyzer())?)?.settled(usize::MAX))?.into_rows()
    }
}

pub fn local_relation(fields: Vec<Field>, batches: Vec<Batch>) -> Arc<Relation> {
    Arc::new(Relation::Provided { name: "local".to_owned(), table: Arc::new(MemoryTable::new(fields, batches)) })
}
