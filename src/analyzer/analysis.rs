//! The analysis that a DataFrame keeps.
//!
//! It holds only the nodes of its own call. Where those read another DataFrame the plan has a stub, a shared scan of
//! that one's analysis, so a chain of calls copies no plans until one of them runs.

use std::any::Any;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::Analyzer;
use super::renaming::{Renaming, definitions};
use super::resolver::{Resolved, Resolver};
use super::scope::Scope;
use crate::catalog::Catalog;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::functions::Context;
use crate::plan::unresolved::{Parameter, Relation};
use crate::plan::{Column, ColumnId, Ids, Plan, Query, SharedScan};
use crate::types::Scalar;

/// An analyzed relation. Inside an `Analyzed` relation, it spares later calls from analyzing that relation again.
#[derive(Debug)]
pub struct Analysis {
    plan: Plan,
    scope: Scope,
    columns: Vec<Column>,
    pub is_streaming: bool,
    stubs: HashMap<ColumnId, Arc<Analysis>>,
    retired: HashSet<ColumnId>,
    /// What the relation was analyzed with, and will be again if the columns of a file were guessed wrongly.
    catalog: Arc<Catalog>,
    context: Arc<Context>,
    parameters: std::collections::HashMap<Parameter, Scalar>,
}

/// The DataFrames that one analysis reads.
#[derive(Default)]
pub(super) struct Frames {
    stubs: HashMap<ColumnId, Arc<Analysis>>,
    scopes: Vec<Scope>,
    /// The new ids of the columns that came in a second time, as in a self-join.
    pub copies: HashMap<ColumnId, Vec<ColumnId>>,
    /// The ids that both sides of an earlier join had, and that now name neither.
    pub retired: HashSet<ColumnId>,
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
        plan.walk_up(&mut |node| {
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
        plan.walk_up(&mut |node| {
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
    pub fn finish(mut self, mut resolved: Resolved) -> Analysis {
        self.retire_doubled_ids(&mut resolved);
        let Resolved { plan, scope } = resolved;
        let (catalog, parameters) = (self.catalog.clone(), self.parameters.cloned().unwrap_or_default());
        Analysis {
            plan,
            columns: scope.columns(),
            is_streaming: self.reads_stream,
            scope,
            stubs: self.frames.stubs,
            retired: self.frames.retired,
            catalog,
            context: self.context,
            parameters,
        }
    }

    /// If the left side of a self-join kept its ids, a column that was taken from the right side would mean the left's.
    fn retire_doubled_ids(&mut self, Resolved { plan, scope }: &mut Resolved) {
        let Frames { copies, retired, .. } = &mut self.frames;
        if scope.beneath.is_none() {
            let doubled = copies.iter().filter(|(_, copies)| copies.iter().any(|&copy| scope.contains(copy)));
            retired.extend(doubled.map(|(&id, _)| id));
            let mut renaming = Renaming::default();
            retired.iter().filter(|&&id| scope.contains(id)).for_each(|&id| renaming.add(id, self.ids));
            if !renaming.0.is_empty() {
                renaming.plan(plan);
                *scope = scope.renamed(&renaming);
            }
        }
        retired.retain(|&id| !scope.contains(id));
    }

    /// Analyzes a DataFrame's relation anew. Its columns keep their ids, by which later calls may refer to them.
    fn analyze_again(&self, relation: &Relation, stale: &Analysis) -> Result<Analysis> {
        let config =
            Arc::new(Config { inference: self.context.config.inference, ..Config::clone(&stale.context.config) });
        let context = Context { config, ..Context::clone(&stale.context) };
        let mut new =
            Analyzer::new(&stale.catalog, &context, self.ids).with_parameters(&stale.parameters).analyze(relation)?;
        let (old, mut renaming) = (&stale.scope, Renaming::default());
        for (position, entry) in
            new.scope.entries().iter().enumerate().filter(|(_, entry)| !old.contains(entry.column.id))
        {
            let mut namesakes = new.scope.positions(&entry.column.name).iter().zip(old.positions(&entry.column.name));
            let former =
                namesakes.find(|(new, _)| **new == position).map(|(_, &former)| old.entries()[former].column.id);
            renaming.0.extend(former.filter(|&id| !new.scope.contains(id)).map(|id| (entry.column.id, id)));
        }
        renaming.plan(&mut new.plan);
        let beneath = new.scope.beneath.take();
        new.scope = new.scope.renamed(&renaming);
        new.scope.beneath = beneath;
        Ok(Analysis { columns: new.scope.columns(), ..new })
    }

    pub fn analyzed(&mut self, relation: &Relation, analysis: &Arc<dyn Any + Send + Sync>) -> Result<Resolved> {
        let mut analysis: Arc<Analysis> =
            analysis.clone().downcast().map_err(|_| Error::internal("a foreign analysis"))?;
        if analysis.context.config.inference < self.context.config.inference {
            analysis = Arc::new(self.analyze_again(relation, &analysis)?);
        }
        self.reads_stream |= analysis.is_streaming;
        self.frames.retired.extend(&analysis.retired);
        let mut scope = analysis.scope.clone();
        let mut renaming = Renaming::default();
        for id in scope.entries().iter().map(|entry| entry.column.id) {
            if self.frames.scopes.iter().any(|earlier| earlier.contains(id)) && !renaming.0.contains_key(&id) {
                renaming.add(id, self.ids);
                self.frames.copies.entry(id).or_default().push(renaming.id(id));
            }
        }
        if !renaming.0.is_empty() {
            scope = scope.renamed(&renaming);
        }
        let mut seen = HashSet::new();
        let columns = scope.entries().iter().map(|entry| entry.column.clone()).enumerate();
        let columns = columns.filter(|(_, column)| seen.insert(column.id)).collect();
        let stub = SharedScan { id: self.ids.next(), name: "DataFrame".to_owned(), columns };
        self.frames.stubs.insert(stub.id, analysis);
        self.frames.scopes.push(scope.clone());
        Ok(Resolved { plan: Plan::SharedScan(stub), scope })
    }

    /// Replaces a stub by the nodes of its DataFrame's own call, so that they can be changed. Tells whether it could.
    pub fn open_stub(&mut self, plan: &mut Plan) -> bool {
        let Plan::SharedScan(stub) = plan else { return false };
        let has_own_ids =
            |analysis: &&Arc<Analysis>| stub.columns.iter().all(|(_, column)| analysis.scope.contains(column.id));
        let Some(analysis) = self.frames.stubs.get(&stub.id).filter(has_own_ids).cloned() else { return false };
        self.frames.stubs.extend(analysis.stubs.clone());
        *plan = analysis.plan.clone();
        true
    }

    /// Makes `plan` output a column that one of its projections left out.
    pub fn expose(&mut self, plan: &mut Plan, column: &Column) {
        if plan.output().contains(column) {
            return;
        }
        if self.open_stub(plan) {
            return self.expose(plan, column);
        }
        if let Plan::Project(project) = plan {
            project.columns.push(column.clone().into());
        }
        if let Some(input) = plan.inputs_mut().pop() {
            self.expose(input, column);
        }
    }
}
