//! Any aggregate over window frames, from its `update` and `merge` alone.
//!
//! Each level of a tree holds the states of blocks of the level below, and level 0 is the rows. A frame is a few nodes
//! from each level, going up on its left side and down on its right, which keeps the rows in order.

use std::ops::Range;

use arrow::array::ArrayRef;

use super::{Accumulator, Aggregator, Frames, Groups};
use crate::error::Result;
use crate::runtime::Reservation;
use crate::vector::{Vector, concat, take};

pub const FANOUT: usize = 8;
/// Bounds the memory of states that are not yet finished.
const FRAMES_AT_ONCE: usize = 1024;

struct Tree<'a> {
    args: &'a [Vector],
    /// The states of level 1 and up.
    levels: Vec<ArrayRef>,
}

/// Nodes of one level, each with the group that it goes to.
#[derive(Default)]
struct Picks {
    nodes: Vec<u32>,
    groups: Vec<u32>,
}

impl Picks {
    fn add(&mut self, nodes: Range<usize>, group: usize) {
        self.nodes.extend(nodes.start as u32..nodes.end as u32);
        self.groups.resize(self.nodes.len(), group as u32);
    }
}

pub fn aggregate(aggregator: &Aggregator, args: &[Vector], frames: Frames) -> Result<Vector> {
    let (tree, mut memory) = (Tree::new(aggregator, args, frames)?, Reservation::new("a window"));
    let results = (0..frames.len()).step_by(FRAMES_AT_ONCE).map(|first| {
        let mut accumulator = aggregator.accumulator();
        tree.accumulate(&mut *accumulator, frames.slice(first..frames.len().min(first + FRAMES_AT_ONCE)))?;
        let values = accumulator.finish()?;
        // A running `collect_list` gives far more than it is given.
        memory.grow(if aggregator.ty.is_nested() { 2 * values.bytes() } else { 0 })?;
        values.to_array()
    });
    concat(&results.collect::<Result<Vec<_>>>()?, &aggregator.ty.to_arrow()).map(Vector::Flat)
}

impl<'a> Tree<'a> {
    fn new(aggregator: &Aggregator, args: &'a [Vector], frames: Frames) -> Result<Tree<'a>> {
        let mut tree = Tree { args, levels: Vec::new() };
        let (mut nodes, mut widest) = (frames.ends.last().map_or(0, |&end| end as usize), frames.widest());
        while widest > 2 * FANOUT {
            (nodes, widest) = (nodes / FANOUT, widest / FANOUT);
            let (mut accumulator, mut picks) = (aggregator.accumulator(), Picks::default());
            accumulator.grow(nodes);
            (0..nodes).for_each(|node| picks.add(node * FANOUT..(node + 1) * FANOUT, node));
            tree.feed(&mut *accumulator, tree.levels.len(), &picks)?;
            tree.levels.push(accumulator.export()?);
        }
        Ok(tree)
    }

    fn feed(&self, accumulator: &mut dyn Accumulator, level: usize, picks: &Picks) -> Result<()> {
        let groups = Groups::Each(&picks.groups);
        match level {
            _ if picks.nodes.is_empty() => Ok(()),
            0 => {
                let args = self.args.iter().map(|arg| arg.take(&picks.nodes)).collect::<Result<Vec<_>>>()?;
                accumulator.update(&args, groups)
            }
            _ => accumulator.merge(&take(&self.levels[level - 1], &picks.nodes)?, groups),
        }
    }

    fn accumulate(&self, accumulator: &mut dyn Accumulator, frames: Frames) -> Result<()> {
        accumulator.grow(frames.len());
        let mut remaining: Vec<Range<usize>> = frames.iter().collect();
        let mut right_sides = Vec::new();
        for level in 0..=self.levels.len() {
            let (mut left, mut right) = (Picks::default(), Picks::default());
            for (group, nodes) in remaining.iter_mut().enumerate() {
                if level == self.levels.len() || nodes.len() <= 2 * FANOUT {
                    left.add(std::mem::take(nodes), group);
                    continue;
                }
                let parents = nodes.start.div_ceil(FANOUT)..nodes.end / FANOUT;
                left.add(nodes.start..parents.start * FANOUT, group);
                right.add(parents.end * FANOUT..nodes.end, group);
                *nodes = parents;
            }
            self.feed(accumulator, level, &left)?;
            right_sides.push(right);
        }
        right_sides.iter().enumerate().rev().try_for_each(|(level, right)| self.feed(accumulator, level, right))
    }
}
