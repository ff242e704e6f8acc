//! EXPLAIN: the plans of a query as text, JSON or a web page.

use std::fmt::Write;

use similar::{ChangeTag, TextDiff};

use super::snapshot::Snapshot;
use crate::error::{Error, Result};
use crate::functions::semistructured::json::write_string;
use crate::optimizer::{self, Step};
use crate::physical;
use crate::plan::unresolved::{ExplainFormat, ExplainMode, Relation};
use crate::plan::{Amount, Plan, Query, Tree, list};

/// How many unchanged lines stand around each change that a rule made.
const CONTEXT_LINES: usize = 1;

/// All that can be told about a query. The mode decides which parts there are.
struct Report {
    parsed: Option<Tree>,
    /// The names and types of the result.
    columns: Vec<String>,
    analyzed: Option<Tree>,
    steps: Vec<Step>,
    optimized: Option<Tree>,
    physical: Tree,
}

impl Snapshot {
    pub fn explain(&self, parsed: &Relation, query: Query, mode: ExplainMode, format: ExplainFormat) -> Result<String> {
        let is_page = format == ExplainFormat::Html;
        let is_extended = is_page || mode == ExplainMode::Extended;
        let is_traced = is_page || mode == ExplainMode::Rules;
        let columns = query.output.iter().map(|column| format!("{}: {}", column.name, column.ty)).collect();
        let analyzed = (is_extended || is_traced).then(|| query.plan.tree());
        let (mut steps, of_stream) = (Vec::new(), self.stream_tree(&query)?);
        let query = self.optimize(query, is_traced.then_some(&mut steps))?;
        let optimized = match mode {
            ExplainMode::Cost => Some(with_estimates(&query.plan, query.plan.tree())),
            _ => (is_extended || is_traced).then(|| query.plan.tree()),
        };
        let planner = if mode == ExplainMode::Analyze { physical::plan_with_estimates } else { physical::plan };
        let plan = planner(&query, self.config())?;
        let physical = match (mode, of_stream) {
            (ExplainMode::Analyze, Some(_)) => return Err(Error::unsupported("EXPLAIN ANALYZE of a stream")),
            (ExplainMode::Analyze, None) => self.profile(plan)?,
            (_, Some(of_stream)) => of_stream,
            (_, None) => self.planned_tree(plan)?,
        };
        let report =
            Report { parsed: is_extended.then(|| parsed.tree()), columns, analyzed, steps, optimized, physical };
        Ok(match format {
            ExplainFormat::Text => report.text(),
            ExplainFormat::Json => report.json(),
            // With no `<` in it, nothing that a query names can end the script element.
            ExplainFormat::Html => {
                include_str!("page.html").replace("REPORT_JSON", &report.json().replace('<', "\\u003c"))
            }
        })
    }
}

/// `tree` is that of an optimized `plan`, so its children are those of the plan's inputs.
fn with_estimates(plan: &Plan, tree: Tree) -> Tree {
    let children = plan.inputs().into_iter().zip(tree.children).map(|(input, tree)| with_estimates(input, tree));
    Tree::new(format!("{}, Statistics(rowCount={:.0})", tree.label, optimizer::estimate_rows(plan)), children.collect())
}

impl Report {
    fn text(&self) -> String {
        let mut text = String::new();
        if let Some(tree) = &self.parsed {
            _ = writeln!(text, "== Parsed Logical Plan ==\n{tree}");
        }
        if let Some(tree) = &self.analyzed {
            _ = writeln!(text, "== Analyzed Logical Plan ==\n{}\n{tree}", self.columns.join(", "));
        }
        for (number, (before, step)) in (1..).zip(self.changes()) {
            _ = writeln!(text, "== Rule {number}: {} ==\n{}", step.rule, difference(before, &step.plan));
        }
        if let Some(tree) = &self.optimized {
            _ = writeln!(text, "== Optimized Logical Plan ==\n{tree}");
        }
        _ = write!(text, "== Physical Plan ==\n{}", self.physical);
        text
    }

    fn json(&self) -> String {
        let mut json = String::from("{\"columns\":");
        write_array(&self.columns, &mut json, |column, json| write_string(column, json));
        json += ",\"rules\":";
        write_array(&self.steps, &mut json, |step, json| {
            json.push_str("{\"rule\":");
            write_string(&step.rule, json);
            json.push_str(",\"plan\":");
            write_tree(&step.plan, json);
            json.push('}');
        });
        let logical = [("parsed", &self.parsed), ("analyzed", &self.analyzed), ("optimized", &self.optimized)];
        let logical = logical.into_iter().filter_map(|(name, tree)| Some((name, tree.as_ref()?)));
        for (name, tree) in logical.chain([("physical", &self.physical)]) {
            _ = write!(json, ",\"{name}\":");
            write_tree(tree, &mut json);
        }
        json + "}"
    }

    /// Each step, with the plan before it.
    fn changes(&self) -> impl Iterator<Item = (&Tree, &Step)> {
        self.analyzed.iter().chain(self.steps.iter().map(|step| &step.plan)).zip(&self.steps)
    }
}

fn write_tree(tree: &Tree, json: &mut String) {
    json.push_str("{\"label\":");
    write_string(&tree.label, json);
    if !tree.metrics.is_empty() {
        json.push_str(",\"summary\":");
        write_string(&list(&tree.metrics), json);
        for (position, metric) in tree.metrics.iter().enumerate() {
            json.push_str(if position > 0 { "," } else { ",\"metrics\":{" });
            write_string(&metric.name, json);
            _ = match metric.amount {
                Amount::Count(number) | Amount::Bytes(number) => write!(json, ":{number}"),
                Amount::Time(time) => write!(json, ":{}", time.as_secs_f64()),
            };
        }
        json.push('}');
    }
    json.push_str(",\"children\":");
    write_array(&tree.children, json, write_tree);
    json.push('}');
}

fn write_array<T>(items: &[T], json: &mut String, write: impl Fn(&T, &mut String)) {
    json.push('[');
    for (position, item) in items.iter().enumerate() {
        json.push_str(if position > 0 { "," } else { "" });
        write(item, json);
    }
    json.push(']');
}

/// The nodes that went (`-`) and came (`+`). One that only moved deeper or shallower has not changed.
fn difference(before: &Tree, after: &Tree) -> String {
    let (before, after) = (before.to_string(), after.to_string());
    let [old, new] = [&before, &after].map(|text| text.lines().collect::<Vec<_>>());
    let [old_labels, new_labels] = [&old, &new]
        .map(|lines| lines.iter().map(|line| line.trim_start_matches([' ', ':', '+', '-'])).collect::<Vec<_>>());
    let diff = TextDiff::from_slices(&old_labels, &new_labels);
    let mut text = String::new();
    for (index, group) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
        text += if index > 0 { "  ...\n" } else { "" };
        for change in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let line = change.new_index().map(|index| new[index]).or(change.old_index().map(|index| old[index]));
            let mark = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            _ = writeln!(text, "{mark} {}", line.unwrap_or_default());
        }
    }
    text
}
