//! The analysis that a DataFrame keeps.
//!
//! It holds only the nodes of its own call. Where those read another DataFrame the plan has a stub, a shared scan of
//! that one's analysis, so a chain of calls copies no plans until one of them runs.

use std::any::Any;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::renaming::{Renaming, definitions};
use super::resolver::{Resolved, Resolver};
use super::rewrite::for_each_node;
use super::scope::{Entry, Scope};
use crate::error::{Error, Result};
use crate::plan::{Column, ColumnId, Ids, Plan, Query, SharedScan};

/// An analyzed relation. Inside an `Analyzed` relation, it spares later calls from analyzing that relation again.
#[derive(Debug)]
pub struct Analysis {
    plan: Plan,
    scope: Scope,
    columns: Vec<Column>,
    stubs: HashMap<ColumnId, Arc<Analysis>>,
}

/// The DataFrames that one analysis reads.
#[derive(Default)]
pub(super) struct Frames {
    stubs: HashMap<ColumnId, Arc<Analysis>>,
    scopes: Vec<Scope>,
    /// The new ids of the columns that came in a second time, as in a self-join.
    pub copies: HashMap<ColumnId, Vec<ColumnId>>,
}

impl Analysis {
    /// The columns that the user sees.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Puts the whole plan together.
    pub fn query(&self, ids: &Ids) -> Query {
        let (plan, renaming) = self.assemble(&mut HashSet::new(), ids);
        let mut output = self.columns.clone();
        output.iter_mut().for_each(|column| renaming.column(column));
        Query { plan, output }
    }

    pub(super) fn into_query(self, ids: &Ids) -> Query {
        if self.stubs.is_empty() { Query { plan: self.plan, output: self.columns } } else { self.query(ids) }
    }

    /// Replaces the stubs, and renews each id that is `taken` by another part of the plan.
    fn assemble(&self, taken: &mut HashSet<ColumnId>, ids: &Ids) -> (Plan, Renaming) {
        let (mut plan, mut renaming, mut inputs) = (self.plan.clone(), Renaming::default(), Vec::new());
        for_each_node(&mut plan, &mut |node| {
            let Plan::SharedScan(stub) = node else { return };
            let Some(analysis) = self.stubs.get(&stub.id) else { return };
            let (input, renamed) = analysis.assemble(taken, ids);
            for (position, column) in stub.columns.drain(..) {
                let actual = renamed.id(analysis.scope.entries()[position].column.id);
                renaming.0.extend((actual != column.id).then_some((column.id, actual)));
            }
            inputs.push(input);
        });
        definitions(&plan, &mut |id| {
            if !taken.insert(id) {
                renaming.add(id, ids);
            }
        });
        renaming.plan(&mut plan);
        let mut inputs = inputs.into_iter();
        for_each_node(&mut plan, &mut |node| {
            if matches!(node, Plan::SharedScan(stub) if self.stubs.contains_key(&stub.id))
                && let Some(input) = inputs.next()
            {
                *node = input;
            }
        });
        (plan, renaming)
    }
}

impl Resolver<'_> {
    pub fn finish(self, Resolved { plan, scope }: Resolved) -> Analysis {
        Analysis { plan, columns: scope.columns(), scope, stubs: self.frames.stubs }
    }

    pub fn analyzed(&mut self, analysis: &Arc<dyn Any + Send + Sync>) -> Result<Resolved> {
        let analysis: Arc<Analysis> = analysis.clone().downcast().map_err(|_| Error::internal("a foreign analysis"))?;
        let mut scope = analysis.scope.clone();
        let mut renaming = Renaming::default();
        for id in scope.entries().iter().map(|entry| entry.column.id) {
            if self.frames.scopes.iter().any(|earlier| earlier.contains(id)) && !renaming.0.contains_key(&id) {
                renaming.add(id, self.ids);
                self.frames.copies.entry(id).or_default().push(renaming.id(id));
            }
        }
        if !renaming.0.is_empty() {
            let mut entries: Vec<Entry> = scope.entries().to_vec();
            entries.iter_mut().for_each(|entry| renaming.column(&mut entry.column));
            scope = entries.into_iter().collect();
        }
        let mut seen = HashSet::new();
        let columns = scope.entries().iter().map(|entry| entry.column.clone()).enumerate();
        let columns = columns.filter(|(_, column)| seen.insert(column.id)).collect();
        let stub = SharedScan { id: self.ids.next(), name: "DataFrame".to_owned(), columns };
        self.frames.stubs.insert(stub.id, analysis);
        self.frames.scopes.push(scope.clone());
        Ok(Resolved { plan: Plan::SharedScan(stub), scope })
    }

    /// Makes `plan` output a column that one of its projections left out.
    pub fn expose(&mut self, plan: &mut Plan, column: &Column) {
        if plan.output().contains(column) {
            return;
        }
        match plan {
            Plan::Project(project) => project.columns.push(column.clone().into()),
            Plan::SharedScan(stub) => {
                let Some(analysis) = self.frames.stubs.remove(&stub.id) else { return };
                self.frames.stubs.extend(analysis.stubs.clone());
                *plan = analysis.plan.clone();
                return self.expose(plan, column);
            }
            _ => {}
        }
        if let Some(input) = plan.inputs_mut().pop() {
            self.expose(input, column);
        }
    }
}
