//! Adjacent joins, taken apart into their relations and predicates.

use super::properties::matches_once;
use crate::plan::{Expr, Join, JoinKind, Plan};

/// Relations of a region, a bit for each.
pub type Set = u64;

/// Whether a node is a join that can change places with those next to it, or a filter over one.
pub fn is_region(plan: &Plan) -> bool {
    plan.exprs().into_iter().all(Expr::is_deterministic)
        && match plan {
            Plan::Filter(filter) => is_region(&filter.input),
            // A scalar subquery could fail for rows that an earlier join drops.
            Plan::Join(join) => !matches!(join.kind, JoinKind::Right | JoinKind::Full | JoinKind::Single),
            _ => false,
        }
}

/// The first relation is never the right side of a join.
#[derive(Default)]
pub struct Region {
    /// Each relation, with the join whose right side it is, unless that is an inner join.
    pub leaves: Vec<(Plan, Option<Join>)>,
    pub predicates: Vec<Expr>,
}

impl Region {
    pub fn of(plan: Plan) -> Region {
        let mut region = Region::default();
        region.add(plan, Set::BITS as usize);
        region
    }

    /// The relations joined in their order, with all predicates on top.
    pub fn into_plan(self) -> Plan {
        let mut leaves = self.leaves.into_iter();
        let first = leaves.next().map_or_else(Plan::one_row, |(plan, _)| plan);
        let add = |left: Plan, (right, join): (Plan, Option<Join>)| match join {
            Some(join) => Plan::Join(Join { left: Box::new(left), right: Box::new(right), ..join }),
            None => left.join(JoinKind::Inner, right, Vec::new()),
        };
        leaves.fold(first, add).filter(self.predicates)
    }

    /// Takes a plan apart into at most `room` relations.
    fn add(&mut self, plan: Plan, room: usize) {
        if room < 2 || !is_region(&plan) {
            return self.leaves.push((plan, None));
        }
        match plan {
            Plan::Filter(filter) => {
                self.add(*filter.input, room);
                self.predicates.extend(filter.predicates);
            }
            Plan::Join(mut join) => {
                let before = self.leaves.len();
                self.add(join.left.take(), room - 1);
                let right = join.right.take();
                if join.kind == JoinKind::Inner {
                    self.add(right, room - (self.leaves.len() - before));
                    self.predicates.extend(join.conditions);
                } else if join.kind == JoinKind::Semi && matches_once(&right, &join.conditions) {
                    self.leaves.push((right, None));
                    self.predicates.extend(join.conditions);
                } else {
                    self.leaves.push((right, Some(join)));
                }
            }
            _ => unreachable!("a region has only joins and filters"),
        }
    }
}

/// The indexes of the relations in a set.
pub fn members(set: Set) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}
