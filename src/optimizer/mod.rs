//! Rewrites a logical plan into a cheaper one that gives the same rows.

mod columns;
mod disjunctions;
mod driver;
mod empty;
mod estimate;
mod filters;
mod grouping;
mod infer;
mod join_order;
mod joins;
mod keys;
mod limits;
mod projects;
mod properties;
mod prune;
mod region;
mod reuse;
mod simplify;
mod top;
mod unnest;
mod validate;

use driver::{Batch, Driver};
pub use driver::{Env, Rule, Step};
pub use estimate::RowEstimates;
pub use simplify::is_lossless;

use crate::error::Result;
use crate::functions::Context;
use crate::plan::{Ids, Plan, Query};

const EXPRESSIONS: &[Rule] = &[
    simplify::CONSTANT_FOLDING,
    simplify::NULL_PROPAGATION,
    simplify::SIMPLIFY_CASTS,
    simplify::COMBINE_CONCATS,
    simplify::comparisons::SIMPLIFY_COMPARISONS,
    simplify::comparisons::UNWRAP_CAST_IN_COMPARISON,
    simplify::periods::UNWRAP_PERIOD_IN_COMPARISON,
    simplify::SIMPLIFY_CONDITIONALS,
    simplify::boolean::BOOLEAN_SIMPLIFICATION,
    simplify::boolean::EXTRACT_COMMON_FACTORS,
    simplify::comparisons::OPTIMIZE_IN,
];

const OPERATORS: &[Rule] = &[
    prune::COLUMN_PRUNING,
    projects::COLLAPSE_PROJECT,
    projects::REMOVE_NOOP_PROJECT,
    filters::PRUNE_FILTERS,
    filters::PUSH_DOWN_PREDICATES,
    projects::PULL_UP_PROJECTS,
    joins::ELIMINATE_OUTER_JOIN,
    joins::OUTER_JOIN_TO_ANTI_JOIN,
    joins::SIMPLIFY_SINGLE_JOIN,
    joins::SIMPLIFY_NULL_AWARE_JOIN,
    grouping::redundant::REMOVE_REDUNDANT_AGGREGATES,
    grouping::redundant::REMOVE_REDUNDANT_GROUP_KEYS,
    limits::LIMIT_PUSH_DOWN,
    limits::ELIMINATE_SORTS,
    empty::PROPAGATE_EMPTY_RELATION,
    empty::COMBINE_UNIONS,
];

/// Cleans up after each batch that reshapes the plan.
const SIMPLIFY: Batch = Batch::FixedPoint(&[OPERATORS, EXPRESSIONS]);

const BATCHES: &[Batch] = &[
    Batch::Once(&[unnest::REWRITE_SUBQUERIES, reuse::ctes::INLINE_CTE]),
    // Unnesting looks for equalities, which may be hidden in each branch of an OR.
    Batch::Once(EXPRESSIONS),
    Batch::Once(&[unnest::DECORRELATE_LATERAL_JOINS]),
    SIMPLIFY,
    Batch::Once(&[grouping::calls::AGGREGATE_FROM_STATISTICS, grouping::calls::FACTOR_SHIFTED_SUMS]),
    SIMPLIFY,
    Batch::Once(&[
        reuse::scalars::MERGE_SCALAR_AGGREGATES,
        grouping::partitions::WINDOW_TO_AGGREGATE,
        grouping::distinct::REWRITE_DISTINCT_AGGREGATES,
    ]),
    SIMPLIFY,
    Batch::Once(&[reuse::ctes::INLINE_CTE, reuse::ctes::INLINE_CHEAP_CTE, reuse::ctes::PUSH_PREDICATES_INTO_CTE]),
    SIMPLIFY,
    Batch::Once(&[infer::INFER_FILTERS_FROM_DISJUNCTIONS]),
    SIMPLIFY,
    Batch::Once(&[infer::INFER_FILTERS_FROM_EQUALITIES]),
    SIMPLIFY,
    Batch::Once(&[reuse::windows::AGGREGATE_TO_WINDOW]),
    SIMPLIFY,
    Batch::Once(&[
        reuse::common::REUSE_COMMON_SUBPLANS,
        grouping::sets::CASCADE_GROUPING_SETS,
        reuse::ctes::INLINE_CTE,
    ]),
    SIMPLIFY,
    Batch::Once(&[grouping::fan_out::COLLAPSE_FAN_OUT, grouping::eager::PUSH_AGGREGATE_THROUGH_JOIN]),
    SIMPLIFY,
    Batch::Once(&[keys::USE_UNIQUE_KEYS]),
    SIMPLIFY,
    Batch::Once(&[top::LIMIT_GROUPS, top::TOP_K_PUSH_DOWN, top::FETCH_WINNERS_LATE]),
    Batch::Once(&[join_order::REORDER_JOINS, disjunctions::SPLIT_DISJUNCTIVE_JOIN, joins::HOIST_LOOP_INVARIANTS]),
];

/// Leaves no subquery expression, lateral join or DISTINCT aggregate, whichever rules are switched off. The `extra`
/// rules join each batch that runs to a fixed point, and `trace` gets the plan after each rule that changed it.
pub fn optimize(
    query: Query,
    context: &Context,
    ids: &Ids,
    extra: &[Rule],
    trace: Option<&mut Vec<Step>>,
) -> Result<Query> {
    Driver::new(context, ids, trace).run(query, BATCHES, extra)
}

/// About how many rows a plan gives, judged by statistics alone.
pub fn estimate_rows(plan: &Plan) -> f64 {
    let mut estimator = estimate::Estimator::without_samples();
    estimator.skip_carried_columns(plan);
    estimator.profile(plan).rows
}
