//! Finds the cheapest bushy tree for a join graph: by dynamic programming over all connected sets, or for a large
//! graph over the runs of relations in greedy trees.
//!
//! A hash join sends a filter of its build keys to the scan on its probe side, which shrinks all the work that depends
//! on that scan. So each candidate knows how much of its cost depends on each of its relations.

use hashbrown::HashMap;

use super::graph::{Attachment, Class, Graph, Relation};
use crate::optimizer::estimate::{MAX_ROWS, Spread, cost, key_selectivity};
use crate::optimizer::region::{Set, members};
use crate::plan::Side;

/// The most relations for which every tree is tried.
const MAX_EXHAUSTIVE: usize = 10;

/// No join filter is trusted to pass a smaller share of rows than this.
const MIN_PASS: f64 = 0.005;
/// The share of a join's work that later filters are expected to save. Below 1, it puts selective joins first.
const TRUST: f64 = 0.9;
/// A join that gives more times the rows of its larger side multiplies them.
const MAX_GROWTH: f64 = 1.5;
/// A join on BETWEEN mostly looks up the few ranges that each row of its larger side is in.
const BAND_MATCHES: f64 = 2.0;

/// The best plan so far for a set of relations.
struct Candidate {
    rows: f64,
    width: f64,
    cost: f64,
    /// For each relation, the part of `cost` that is in proportion to its rows.
    reducible: Vec<f64>,
    neighbors: Set,
    /// Left side, right side, and the one that is held. `None` for a single relation.
    split: Option<(Set, Set, Side)>,
}

/// One way to run a join.
struct Method {
    split: (Set, Set, Side),
    rows: f64,
    has_keys: bool,
    has_inequality: bool,
    /// For each key, the relations on the probe side whose scans its filter reaches, and the share of rows that pass.
    filters: Vec<(Set, f64)>,
}

pub struct Search {
    best: HashMap<Set, Candidate>,
}

impl Search {
    pub fn run(graph: &Graph) -> Search {
        let count = graph.relations.len();
        let single = |(index, relation): (usize, &Relation)| {
            let (profile, mut reducible) = (&relation.profile, vec![0.0; count]);
            reducible[index] = (profile.work - profile.fixed_work).max(0.0);
            let (rows, width, neighbors) = (profile.rows.max(1.0), relation.width, relation.neighbors);
            (1 << index, Candidate { rows, width, cost: profile.work, reducible, neighbors, split: None })
        };
        let mut search = Search { best: graph.relations.iter().enumerate().map(single).collect() };
        if count <= MAX_EXHAUSTIVE {
            search.try_all(graph);
        }
        if !search.best.contains_key(&graph.all()) {
            let extra_cost = |joined: &Candidate, a: &Candidate, b: &Candidate| joined.cost - a.cost - b.cost;
            let order = search.greedy(graph, extra_cost);
            search.try_runs(graph, &order);
            let order = search.greedy(graph, |joined, a, b| joined.rows / a.rows.max(b.rows));
            search.try_runs(graph, &order);
        }
        search
    }

    pub fn cost(&self, set: Set) -> f64 {
        self.best[&set].cost
    }

    pub fn rows(&self, set: Set) -> f64 {
        self.best[&set].rows
    }

    pub fn split(&self, set: Set) -> Option<(Set, Set, Side)> {
        self.best[&set].split
    }

    /// For each relation, what a join filter on it could save in this set.
    pub fn key_order(&self, set: Set) -> &[f64] {
        &self.best[&set].reducible
    }

    fn try_all(&mut self, graph: &Graph) {
        for set in 1..=graph.all() {
            // The subsets without the highest relation, so that each pair comes up once.
            let rest = set & !(1 << set.ilog2());
            let mut part = rest;
            while part != 0 {
                self.consider(graph, part, set & !part, false);
                part = (part - 1) & rest;
            }
        }
    }

    /// Joins the pair with the lowest score until one tree remains, and gives its relations from left to right.
    fn greedy(&mut self, graph: &Graph, score: fn(&Candidate, &Candidate, &Candidate) -> f64) -> Vec<Set> {
        let mut trees: Vec<(Set, Vec<Set>)> =
            members(graph.all()).map(|index| (1 << index, vec![1 << index])).collect();
        let mut scores: HashMap<(Set, Set, bool), Option<f64>> = HashMap::new();
        while trees.len() > 1 {
            let mut cheapest = |cross: bool| {
                let pairs = (0..trees.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
                let scored = pairs.filter_map(|(first, second)| {
                    let (a, b) = (trees[first].0, trees[second].0);
                    let judge = || {
                        self.consider(graph, a, b, cross)
                            .then(|| score(&self.best[&(a | b)], &self.best[&a], &self.best[&b]))
                    };
                    Some(((*scores.entry((a, b, cross)).or_insert_with(judge))?, first, second))
                });
                scored.min_by(|a, b| a.0.total_cmp(&b.0))
            };
            let (_, first, second) =
                cheapest(false).or_else(|| cheapest(true)).expect("the original order is possible");
            let (set, mut order) = trees.remove(second);
            if order.len() > trees[first].1.len() {
                std::mem::swap(&mut order, &mut trees[first].1);
            }
            trees[first].0 |= set;
            trees[first].1.extend(order);
        }
        trees.remove(0).1
    }

    /// Tries every tree whose relations stand in this order.
    fn try_runs(&mut self, graph: &Graph, order: &[Set]) {
        for length in 2..=order.len() {
            for run in order.windows(length) {
                let (all, mut first): (Set, Set) = (run.iter().sum(), 0);
                for relation in &run[..length - 1] {
                    first |= relation;
                    self.consider(graph, first, all & !first, false);
                }
            }
        }
    }

    /// Tries the join of two sets, and says whether they can be joined. Only with `cross` need nothing connect them.
    fn consider(&mut self, graph: &Graph, a: Set, b: Set, cross: bool) -> bool {
        if !self.best.contains_key(&a) || !self.best.contains_key(&b) {
            return false;
        }
        let methods = match (graph.attachment(a), graph.attachment(b)) {
            (None, None) => self.inner_methods(graph, a, b, cross),
            (None, Some(attachment)) => self.attached_methods(graph, a, b, attachment),
            (Some(attachment), None) => self.attached_methods(graph, b, a, attachment),
            (Some(_), Some(_)) => [None, None],
        };
        let is_possible = methods[0].is_some();
        methods.into_iter().flatten().for_each(|method| self.offer(&method));
        is_possible
    }

    fn inner_methods(&self, graph: &Graph, a: Set, b: Set, cross: bool) -> [Option<Method>; 2] {
        let (first, second) = (&self.best[&a], &self.best[&b]);
        let is_connected = first.neighbors & b != 0
            && (graph.classes_between(a, b).next().is_some() || graph.predicates_between(a, b).next().is_some());
        if !(cross
            || is_connected
            || first.rows.min(second.rows) <= 1.0 && (first.neighbors & !a == 0 || second.neighbors & !b == 0))
        {
            return [None, None];
        }
        let keys: Vec<(Spread, Spread)> =
            graph.classes_between(a, b).map(|class| (common(class, a), common(class, b))).collect();
        let is_below = |lesser: Set, greater: Set| {
            let mut orders = graph.predicates_between(a, b).filter_map(|predicate| predicate.order);
            orders.any(|(x, y)| x != 0 && y != 0 && x & !lesser == 0 && y & !greater == 0)
        };
        let bounds = if keys.is_empty() { usize::from(is_below(a, b)) + usize::from(is_below(b, a)) } else { 0 };
        let rows = self.best.get(&(a | b)).map(|known| known.rows).unwrap_or_else(|| {
            let mut filtering: f64 = graph.predicates_between(a, b).map(|predicate| predicate.selectivity).product();
            if bounds == 2 {
                filtering = filtering.min(BAND_MATCHES / first.rows.min(second.rows));
            }
            (first.rows * second.rows * key_selectivity(&keys) * filtering).clamp(1.0, MAX_ROWS)
        });
        let is_key =
            |(x, y): (Set, Set)| [(a, b), (b, a)].iter().any(|(a, b)| x != 0 && y != 0 && x & !a == 0 && y & !b == 0);
        let has_keys =
            !keys.is_empty() || graph.predicates_between(a, b).any(|predicate| predicate.sides.is_some_and(is_key));
        [(a, b, second.rows), (b, a, first.rows)].map(|(probe, build, build_rows)| {
            let filter = |(class, (of_a, of_b)): (&Class, &(Spread, Spread))| {
                let reached = class.members_in(probe).filter(|member| member.spread.reaches_scan);
                let pass =
                    if probe == a { of_a.share_among(*of_b, build_rows) } else { of_b.share_among(*of_a, build_rows) };
                (reached.fold(0, |set: Set, member| set | 1 << member.relation), pass)
            };
            let filters = graph.classes_between(a, b).zip(&keys).map(filter).collect();
            Some(Method { split: (probe, build, Side::Right), rows, has_keys, has_inequality: bounds > 0, filters })
        })
    }

    fn attached_methods(&self, graph: &Graph, left: Set, right: Set, attachment: &Attachment) -> [Option<Method>; 2] {
        if attachment.needs & !left != 0 {
            return [None, None];
        }
        let (left_rows, matches) = (self.best[&left].rows, attachment.matches);
        let filtering: f64 = graph.predicates_between(left, right).map(|predicate| predicate.selectivity).product();
        let rows = (left_rows * matches.rows(&attachment.kind) * filtering).clamp(1.0, MAX_ROWS);
        let method = |build, filtered, pass| Method {
            split: (left, right, build),
            rows,
            has_keys: matches.by_keys.is_some(),
            has_inequality: attachment.has_inequality,
            filters: vec![(filtered, pass)],
        };
        let wanted = left_rows * matches.by_keys.unwrap_or(1.0) / self.best[&right].rows;
        let holding_left = method(Side::Left, if attachment.is_filterable { right } else { 0 }, wanted);
        [
            Some(method(Side::Right, attachment.filters, matches.chance)),
            attachment.membership.is_none().then_some(holding_left),
        ]
    }

    /// Keeps a method if it is the cheapest so far for its set.
    fn offer(&mut self, method: &Method) {
        let (left, right, side) = method.split;
        let (probe_set, build_set) = if side == Side::Right { (left, right) } else { (right, left) };
        let (probe, build, known) = (&self.best[&probe_set], &self.best[&build_set], self.best.get(&(left | right)));
        let rows = known.map_or(method.rows, |known| known.rows);
        let (mut pass, mut exposed, mut saved) = (1.0, 0.0f64, 0.0);
        for &(reached, share) in method.filters.iter().filter(|(reached, _)| *reached != 0) {
            let share = share.clamp(MIN_PASS, 1.0);
            let reducible = members(reached).map(|index| probe.reducible[index]).fold(0.0, f64::max);
            saved += reducible * pass * (1.0 - share);
            (pass, exposed) = (pass * share, exposed.max(reducible));
        }
        let matching = if method.has_keys {
            cost::probing(probe.rows * pass, build.rows)
        } else if method.has_inequality && build.rows > 1.0 {
            cost::searching(probe.rows, build.rows)
        } else {
            cost::looping(probe.rows * build.rows)
        };
        // Without keys, rows mostly come out many times, and both sides are then gathered.
        let gathered = if method.has_keys || build.rows <= 1.0 { build.width } else { probe.width + build.width };
        let running = matching + cost::joining(rows, gathered, build.rows);
        let building = cost::building(build.rows, build.width);
        let cost = probe.cost - saved + build.cost + building + running;
        if known.is_some_and(|known| known.cost <= cost) {
            return;
        }
        // Counting on a later filter to tame a join that multiplies rows is a bet that is lost too dearly.
        let running =
            if rows > MAX_GROWTH * probe.rows.max(build.rows) || !method.has_keys { 0.0 } else { running * TRUST };
        let mut reducible = probe.reducible.clone();
        members(probe_set).for_each(|index| reducible[index] += running - saved.min(reducible[index] * (1.0 - pass)));
        members(build_set)
            .for_each(|index| reducible[index] = build.reducible[index] + building + running + exposed * pass);
        let (width, neighbors) = (probe.width + build.width, probe.neighbors | build.neighbors);
        self.best
            .insert(left | right, Candidate { rows, width, cost, reducible, neighbors, split: Some(method.split) });
    }
}

/// The values that a class has once its members in `set` have been joined.
fn common(class: &Class, set: Set) -> Spread {
    class.members_in(set).map(|member| member.spread).reduce(|a, b| a.meet(b).0).expect("the class has a member there")
}
