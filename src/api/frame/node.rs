//! The plan of one DataFrame call, and its analysis.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use crate::analyzer::{Analysis, Analyzer};
use crate::api::session::ids;
use crate::api::snapshot::{Parameters, Snapshot, with_inference};
use crate::catalog::Catalog;
use crate::config::Inference;
use crate::error::Result;
use crate::functions::Context;
use crate::plan::unresolved::{Analyses, Relation};

/// It holds no session, since a session's catalog may hold it.
#[derive(Debug)]
pub struct Node {
    pub relation: Arc<Relation>,
    pub analysis: Arc<Analysis>,
    /// What the names in `relation` meant when the call was made.
    catalog: Arc<Catalog>,
    pub context: Context,
    pub parameters: Parameters,
    /// By the stage of inference.
    again: [OnceLock<Arc<Analysis>>; 3],
}

impl Node {
    pub fn new(snapshot: &Snapshot, relation: Arc<Relation>) -> Result<Node> {
        let analysis = Arc::new(snapshot.analyzer().analyze(&relation)?);
        let Snapshot { catalog, context, parameters, .. } = snapshot.clone();
        Ok(Node { relation, analysis, catalog, context, parameters, again: Default::default() })
    }

    /// An analysis for which schemas were inferred at least so thoroughly.
    pub fn analysis_at(&self, inference: Inference) -> Result<&Arc<Analysis>> {
        if inference <= self.context.config.inference {
            return Ok(&self.analysis);
        }
        let kept = &self.again[inference as usize];
        if let Some(analysis) = kept.get() {
            return Ok(analysis);
        }
        let context = with_inference(&self.context, inference);
        let analyzer = Analyzer::new(&self.catalog, &context, ids()).with_parameters(&self.parameters);
        let analysis = Arc::new(analyzer.analyze(&self.relation)?);
        Ok(kept.get_or_init(|| analysis))
    }

    pub fn inferring(&self, inference: Inference) -> Result<Node> {
        Ok(Node {
            relation: self.relation.clone(),
            analysis: self.analysis_at(inference)?.clone(),
            catalog: self.catalog.clone(),
            context: with_inference(&self.context, inference),
            parameters: self.parameters.clone(),
            again: Default::default(),
        })
    }
}

impl Analyses for Node {
    fn at(&self, inference: Inference) -> Result<Arc<dyn Any + Send + Sync>> {
        Ok(self.analysis_at(inference)?.clone())
    }
}
