//! From expressions over column ids to a graph over positions, in which equal subexpressions are one node.

use arrow::array::ArrayRef;
use hashbrown::HashMap;

use super::list::ConstantList;
use crate::error::{Error, Result};
use crate::functions::Kernel;
use crate::plan::{Bound, ColumnId, Comparison, Expr};
use crate::vector::is_bytes;

pub type NodeId = usize;

pub struct Program {
    pub nodes: Vec<Node>,
    pub roots: Vec<NodeId>,
}

pub struct Node {
    pub op: Op,
    pub children: Vec<NodeId>,
    /// Whether it is safe to compute the node for rows that do not need it.
    pub is_harmless: bool,
    /// Whether several nodes use this one, so that its value is worth keeping.
    pub is_shared: bool,
    pub depends_on: Dependence,
}

/// What the value of a node can vary with.
#[derive(Clone, Copy, PartialEq)]
pub enum Dependence {
    Nothing,
    /// One input column of strings, which may come with a dictionary.
    Strings(NodeId),
    More,
}

pub enum Op {
    Input(usize),
    Parameter(ColumnId),
    Literal(ArrayRef),
    Call(Bound<Kernel>),
    Compare(Comparison),
    And,
    Or,
    Not,
    IsNull,
    InConstants(ConstantList),
    /// The first child is looked for among the others.
    InList,
    /// Conditions and results by turns, and then the last result.
    Case,
    Coalesce,
    Lambda(Vec<ColumnId>),
}

struct Compiler<'a> {
    nodes: Vec<Node>,
    positions: HashMap<ColumnId, usize>,
    parameters: Vec<ColumnId>,
    known: HashMap<&'a Expr, NodeId>,
}

impl Program {
    pub fn new<'a>(exprs: impl IntoIterator<Item = &'a Expr>, layout: &[ColumnId]) -> Result<Program> {
        let positions = layout.iter().copied().zip(0..).collect();
        let mut compiler = Compiler { nodes: Vec::new(), positions, parameters: Vec::new(), known: HashMap::new() };
        let roots = exprs.into_iter().map(|expr| compiler.add(expr)).collect::<Result<_>>()?;
        Ok(Program { nodes: compiler.nodes, roots })
    }
}

impl<'a> Compiler<'a> {
    fn add(&mut self, expr: &'a Expr) -> Result<NodeId> {
        if let Some(&id) = self.known.get(expr) {
            self.nodes[id].is_shared = true;
            return Ok(id);
        }
        let op = self.op(expr)?;
        let operands = expr.children().into_iter().take(if let Op::InConstants(_) = op { 1 } else { usize::MAX });
        let children = operands.map(|child| self.add(child)).collect::<Result<Vec<_>>>()?;
        let id = self.nodes.len();
        let (is_harmless, depends_on) = match &op {
            Op::Input(_) if is_bytes(&expr.ty().to_arrow()) => (true, Dependence::Strings(id)),
            Op::Input(_) | Op::Parameter(_) => (true, Dependence::More),
            Op::Call(kernel) if !kernel.deterministic => (false, Dependence::More),
            Op::Call(kernel) => (!kernel.may_fail, Dependence::Nothing),
            _ => (true, Dependence::Nothing),
        };
        let is_harmless = is_harmless && children.iter().all(|&child| self.nodes[child].is_harmless);
        let depends_on = children.iter().map(|&child| self.nodes[child].depends_on).fold(depends_on, Dependence::and);
        self.nodes.push(Node { op, children, is_harmless, is_shared: false, depends_on });
        if is_harmless || expr.is_deterministic() {
            self.known.insert(expr, id);
        }
        Ok(id)
    }

    fn op(&mut self, expr: &Expr) -> Result<Op> {
        Ok(match expr {
            Expr::Column(column) => match self.positions.get(&column.id) {
                Some(&position) => Op::Input(position),
                None if self.parameters.contains(&column.id) => Op::Parameter(column.id),
                None => return Err(Error::internal(format!("the column {column} is not in the input"))),
            },
            Expr::Literal(value) => Op::Literal(value.array().clone()),
            Expr::Call { function: kernel, .. } | Expr::Cast { kernel, .. } => Op::Call(kernel.clone()),
            Expr::Compare { op, .. } => Op::Compare(*op),
            Expr::And(_) => Op::And,
            Expr::Or(_) => Op::Or,
            Expr::Not(_) => Op::Not,
            Expr::IsNull(_) => Op::IsNull,
            Expr::InList { list, .. } => ConstantList::new(list)?.map_or(Op::InList, Op::InConstants),
            Expr::Case { .. } => Op::Case,
            Expr::Coalesce(_) => Op::Coalesce,
            Expr::Lambda { parameters, .. } => {
                let ids: Vec<ColumnId> = parameters.iter().map(|parameter| parameter.id).collect();
                self.parameters.extend(&ids);
                Op::Lambda(ids)
            }
            Expr::Subquery(_) => return Err(Error::unsupported("a subquery in this place")),
        })
    }
}

impl Dependence {
    fn and(self, other: Dependence) -> Dependence {
        match (self, other) {
            (Dependence::Nothing, either) | (either, Dependence::Nothing) => either,
            _ if self == other => self,
            _ => Dependence::More,
        }
    }
}
