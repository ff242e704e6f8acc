//! Computing the nodes of a program for one set of rows.

use std::cell::RefCell;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use hashbrown::HashMap;

use super::Evaluator;
use super::compile::{Dependence, Node, NodeId, Op};
use crate::error::{Error, Result};
use crate::functions::{Kernel, Lambdas};
use crate::plan::ColumnId;
use crate::runtime::check_cancelled;
use crate::vector::{Batch, Coded, Vector, compare, filled};

pub struct Frame<'a> {
    evaluator: &'a Evaluator,
    pub rows: usize,
    input: Input<'a>,
    shared: RefCell<HashMap<NodeId, Vector>>,
}

enum Input<'a> {
    Batch(&'a Batch),
    /// Some rows of another frame, perhaps repeated, and the arguments of a lambda.
    Rows {
        parent: &'a Frame<'a>,
        rows: &'a [u32],
        parameters: Vec<(ColumnId, Vector)>,
    },
    /// The entries of the dictionary of the only column in use.
    Dictionary(&'a ArrayRef),
}

pub fn booleans(values: BooleanBuffer, known: Option<BooleanBuffer>) -> Vector {
    let nulls = known.map(NullBuffer::new).filter(|nulls| nulls.null_count() > 0);
    Vector::Flat(Arc::new(BooleanArray::new(values, nulls)))
}

impl<'a> Frame<'a> {
    pub fn new(evaluator: &'a Evaluator, batch: &'a Batch) -> Frame<'a> {
        Frame { evaluator, rows: batch.rows, input: Input::Batch(batch), shared: RefCell::default() }
    }

    fn with_input<'b>(&'b self, input: Input<'b>, rows: usize) -> Frame<'b> {
        Frame { evaluator: self.evaluator, rows, input, shared: RefCell::default() }
    }

    pub fn node(&self, id: NodeId) -> &'a Node {
        &self.evaluator.program.nodes[id]
    }

    /// The value of a node for `rows` alone, which ascend and do not repeat.
    pub fn value_at(&self, id: NodeId, rows: &[u32]) -> Result<Vector> {
        if rows.len() == self.rows {
            return self.value(id);
        }
        self.with_input(Input::Rows { parent: self, rows, parameters: Vec::new() }, rows.len()).value(id)
    }

    pub fn value(&self, id: NodeId) -> Result<Vector> {
        let node = self.node(id);
        if !node.is_shared {
            return self.compute(id, node);
        }
        if let Some(value) = self.shared.borrow().get(&id) {
            return Ok(value.clone());
        }
        let value = self.compute(id, node)?;
        self.shared.borrow_mut().insert(id, value.clone());
        Ok(value)
    }

    fn compute(&self, id: NodeId, node: &Node) -> Result<Vector> {
        if let Some(value) = self.over_dictionary(id, node)? {
            return Ok(value);
        }
        let child = |position: usize| self.value(node.children[position]);
        match &node.op {
            Op::Input(_) | Op::Parameter(_) => self.column(&node.op),
            Op::Literal(value) => Ok(Vector::Constant { value: value.clone(), rows: self.rows }),
            Op::Call(kernel) => self.call(kernel, node),
            Op::Compare(op) => compare(*op, &child(0)?, &child(1)?),
            Op::And => self.connective(&node.children, false),
            Op::Or => self.connective(&node.children, true),
            Op::Not => {
                child(0).map(|value| booleans(value.rows_that_are(false), value.nulls().map(NullBuffer::into_inner)))
            }
            Op::IsNull => {
                Ok(booleans(child(0)?.nulls().map_or(filled(self.rows, false), |nulls| !nulls.inner()), None))
            }
            Op::InConstants(list) => list.contains(child(0)?),
            Op::InList => self.in_list(&child(0)?, &node.children[1..]),
            Op::Case => self.case(&node.children),
            Op::Coalesce => self.coalesce(&node.children),
            // The kernel that takes it calls back for its values.
            Op::Lambda(_) => Ok(Vector::Constant { value: Arc::new(BooleanArray::from(vec![true])), rows: self.rows }),
        }
    }

    fn column(&self, op: &Op) -> Result<Vector> {
        match (&self.input, op) {
            (Input::Batch(batch), Op::Input(position)) => Ok(batch.columns[*position].clone()),
            (Input::Dictionary(values), _) => Ok(Vector::Flat((*values).clone())),
            (Input::Rows { parameters, .. }, Op::Parameter(id))
                if let Some((_, value)) = parameters.iter().find(|(parameter, _)| parameter == id) =>
            {
                Ok(value.clone())
            }
            (Input::Rows { parent, rows, .. }, _) => parent.column(op)?.take(rows),
            _ => Err(Error::internal("a lambda's parameter is used outside it")),
        }
    }

    /// Computes a node once for each entry of a dictionary. An entry that no row uses must not raise an error, so
    /// after any error the rows are computed after all.
    fn over_dictionary(&self, id: NodeId, node: &Node) -> Result<Option<Vector>> {
        let Dependence::Strings(column) = node.depends_on else { return Ok(None) };
        if column == id || matches!(node.op, Op::Lambda(_)) || matches!(self.input, Input::Dictionary(_)) {
            return Ok(None);
        }
        let Vector::Coded(coded) = self.value(column)? else { return Ok(None) };
        let compute = |values: &ArrayRef| {
            self.with_input(Input::Dictionary(values), values.len()).value(id).and_then(|value| value.to_array()).ok()
        };
        let values = self.evaluator.dictionaries.lock().entry(id).or_default().get(&coded, compute).cloned().flatten();
        Ok(values.map(|values| Vector::Coded(Coded { codes: coded.codes, values })))
    }

    fn call(&self, kernel: &Kernel, node: &Node) -> Result<Vector> {
        let args = node.children.iter().map(|&child| self.value(child)).collect::<Result<Vec<_>>>()?;
        check_cancelled()?;
        let has_lambda = || node.children.iter().any(|&child| matches!(self.node(child).op, Op::Lambda(_)));
        let is_constant = |arg: &Vector| matches!(arg, Vector::Constant { .. });
        if self.rows > 1 && kernel.deterministic && args.iter().all(is_constant) && !has_lambda() {
            let value = kernel.apply(args.iter().map(|arg| arg.slice(0, 1)).collect(), 1)?.to_array()?;
            return Ok(Vector::Constant { value, rows: self.rows });
        }
        kernel.apply_with(args, self.rows, &CallSite { frame: self, args: &node.children })
    }
}

struct CallSite<'a> {
    frame: &'a Frame<'a>,
    args: &'a [NodeId],
}

impl Lambdas for CallSite<'_> {
    fn call(&self, index: usize, parameters: &[ArrayRef], owners: &[u32]) -> Result<ArrayRef> {
        let lambda = self.frame.node(self.args[index]);
        let (ids, body) = match &lambda.op {
            Op::Lambda(ids) => (&ids[..], lambda.children[0]),
            _ => (&[][..], self.args[index]),
        };
        let parameters = ids.iter().zip(parameters).map(|(&id, values)| (id, Vector::Flat(values.clone()))).collect();
        let input = Input::Rows { parent: self.frame, rows: owners, parameters };
        self.frame.with_input(input, owners.len()).value(body)?.to_array()
    }
}
