//! Adjacent joins as a graph: the relations, and the predicates that connect them.

use std::mem;

use hashbrown::HashMap;

use crate::optimizer::columns::{
    add_filter, conjuncts, each_column, equality, ids_of, inequality, join_key, output_ids, reads_any,
};
use crate::optimizer::estimate::{Matches, Profile, Spread, cost};
use crate::optimizer::region::{Region, Set, members};
use crate::plan::{ColumnId, Comparison, Expr, Join, JoinKind, Plan};

/// A larger relation costs too much to hold for its estimate to leave out the rows that cannot match.
const MAX_FOCUSED_ROWS: f64 = 200_000.0;

pub struct Graph {
    pub relations: Vec<Relation>,
    pub classes: Vec<Class>,
    pub predicates: Vec<Predicate>,
    /// While the graph is built, the position of each member's class.
    class_of: HashMap<(Comparison, Expr), usize>,
}

pub struct Relation {
    plan: Plan,
    pub profile: Profile,
    pub width: f64,
    /// The relations that it shares a class or a predicate with.
    pub neighbors: Set,
    pub attachment: Option<Attachment>,
}

/// The right side of a semi, anti, mark or left join. It can be joined to any set that has the relations it needs.
pub struct Attachment {
    pub kind: JoinKind,
    conditions: Vec<Expr>,
    pub membership: Option<Expr>,
    pub needs: Set,
    pub matches: Matches,
    /// The relations whose scans a filter of this one's keys would reach.
    pub filters: Set,
    /// Whether a filter of the other side's keys would reach this one's scan.
    pub is_filterable: bool,
    pub has_inequality: bool,
}

/// Expressions that are all equal, each over one relation.
pub struct Class {
    op: Comparison,
    pub members: Vec<Member>,
    pub relations: Set,
}

pub struct Member {
    expr: Expr,
    pub relation: usize,
    pub spread: Spread,
}

/// Any other condition on several relations.
pub struct Predicate {
    expr: Expr,
    pub relations: Set,
    pub selectivity: f64,
    /// For an equality, the relations of its two sides.
    pub sides: Option<(Set, Set)>,
    /// For an inequality, those of its lesser side and of its greater side.
    pub order: Option<(Set, Set)>,
}

/// The columns of all relations.
#[derive(Default)]
struct Columns {
    owners: HashMap<ColumnId, usize>,
    profile: Profile,
}

impl Columns {
    fn relations_of(&self, expr: &Expr) -> Set {
        let mut set = 0;
        each_column(expr, &mut |column| set |= self.owners.get(&column.id).map_or(0, |owner| 1 << owner));
        set
    }
}

impl Graph {
    /// `prepare` orders the joins inside a relation, and gives its estimates.
    pub fn new(region: Plan, prepare: &mut dyn FnMut(&mut Plan) -> Profile) -> Graph {
        let parts = Region::of(region);
        let mut graph =
            Graph { relations: Vec::new(), classes: Vec::new(), predicates: Vec::new(), class_of: HashMap::new() };
        let mut columns = Columns::default();
        for (index, (mut plan, join)) in parts.leaves.into_iter().enumerate() {
            let (profile, mut output) = (prepare(&mut plan), plan.output());
            let attachment = join.map(|join| Attachment::new(join, &plan, &profile, &columns));
            match attachment.as_ref().map(|attachment| &attachment.kind) {
                Some(JoinKind::Mark(mark)) => output = vec![mark.clone()],
                Some(JoinKind::Semi | JoinKind::Anti) => output.clear(),
                _ => {}
            }
            columns.owners.extend(output.iter().map(|column| (column.id, index)));
            columns
                .profile
                .columns
                .extend(output.iter().map(|column| (column.id, profile.spread(&column.clone().into()))));
            columns.profile.rows = columns.profile.rows.max(profile.rows);
            graph.relations.push(Relation { plan, profile, width: cost::width(&output), neighbors: 0, attachment });
        }
        parts.predicates.into_iter().for_each(|predicate| graph.add_predicate(predicate, &columns));
        graph.classes.retain(|class| !class.members.is_empty());
        graph.equate_within_relations();
        (0..graph.relations.len()).for_each(|relation| graph.focus(relation));
        let edges = graph.classes.iter().map(|class| class.relations);
        for edge in edges.chain(graph.predicates.iter().map(|predicate| predicate.relations)) {
            members(edge).for_each(|index| graph.relations[index].neighbors |= edge);
        }
        graph
    }

    pub fn all(&self) -> Set {
        Set::MAX >> (Set::BITS as usize - self.relations.len())
    }

    /// The attachment that a set is, if it is one that has not been joined yet.
    pub fn attachment(&self, set: Set) -> Option<&Attachment> {
        self.relations[set.trailing_zeros() as usize].attachment.as_ref().filter(|_| set.is_power_of_two())
    }

    fn add_predicate(&mut self, expr: Expr, columns: &Columns) {
        // The first relation is never an attachment, so it can take a predicate that reads no column.
        let mut own = columns.relations_of(&expr).max(1);
        if expr.may_fail() {
            let used = ids_of(&expr.columns());
            let guards =
                self.predicates.iter().filter(|earlier| earlier.sides.is_none() && reads_any(&earlier.expr, &used));
            own = guards.fold(own, |set, guard| set | guard.relations);
        }
        let needs = members(own)
            .filter_map(|index| self.relations[index].attachment.as_ref().map(|attachment| attachment.needs));
        let (relations, has_attachment) = needs.fold((own, false), |(all, _), needs| (all | needs, true));
        if relations.is_power_of_two() {
            return add_filter(&mut self.relations[relations.trailing_zeros() as usize].plan, vec![expr]);
        }
        let sides = equality(&expr).map(|(a, b)| (columns.relations_of(a), columns.relations_of(b)));
        match (expr, sides) {
            (Expr::Compare { op, left, right }, Some((a, b)))
                if a.is_power_of_two() && b.is_power_of_two() && a | b == relations && a != b && !has_attachment =>
            {
                let member = |expr: Expr, set: Set| Member {
                    spread: columns.profile.spread(&expr),
                    expr,
                    relation: set.trailing_zeros() as usize,
                };
                self.equate(op, vec![member(*left, a), member(*right, b)]);
            }
            (expr, _) => {
                // What an OR says about each relation has been applied to it already.
                let exponent = if matches!(expr, Expr::Or(_)) { 0.3 } else { 1.0 };
                let selectivity = columns.profile.selectivity(&expr).powf(exponent);
                let order = inequality(&expr).map(|(a, b)| (columns.relations_of(a), columns.relations_of(b)));
                self.predicates.push(Predicate { expr, relations, selectivity, sides, order });
            }
        }
    }

    /// The classes that the pair joins are left empty.
    fn equate(&mut self, op: Comparison, pair: Vec<Member>) {
        let known = |member: &Member| self.class_of.get(&(op, member.expr.clone())).copied();
        let mut joined: Vec<usize> = pair.iter().filter_map(known).collect();
        joined.sort_unstable();
        let added: Vec<Member> = pair.into_iter().filter(|member| known(member).is_none()).collect();
        let earlier = joined.into_iter().flat_map(|class| mem::take(&mut self.classes[class].members));
        let members: Vec<Member> = earlier.chain(added).collect();
        self.class_of.extend(members.iter().map(|member| ((op, member.expr.clone()), self.classes.len())));
        let relations = members.iter().fold(0, |set, member| set | 1 << member.relation);
        self.classes.push(Class { op, members, relations });
    }

    /// A join compares one member of each side, so those of one relation must be equal before it.
    fn equate_within_relations(&mut self) {
        for class in &mut self.classes {
            for member in mem::take(&mut class.members) {
                match class.members.iter().find(|first| first.relation == member.relation) {
                    Some(first) => {
                        let equal = first.expr.clone().compare(class.op, member.expr);
                        add_filter(&mut self.relations[member.relation].plan, vec![equal]);
                    }
                    None => class.members.push(member),
                }
            }
        }
    }

    /// If only a small range of one key of a relation can match, as with a calendar, its other keys are judged by the
    /// rows in that range: a filter on them is far less selective than the whole relation suggests.
    fn focus(&mut self, relation: usize) {
        let narrowed = |(index, class): (usize, &Class)| {
            let mut own = class.members_in(1 << relation).next()?.spread;
            let ranges = class.members_in(!(1 << relation)).map(|member| member.spread.range);
            let share = own.narrow(ranges.reduce(|a, b| Some(a?.hull(b?)))??);
            Some((index, own, share))
        };
        let keys: Vec<(usize, Spread, f64)> = self.classes.iter().enumerate().filter_map(narrowed).collect();
        let profile = &mut self.relations[relation].profile;
        if keys.len() < 2 || profile.rows > MAX_FOCUSED_ROWS || keys[0].1.source.kept < keys[0].1.source.rows {
            return;
        }
        // Of two such ranges, the wider is the one that the relation's rows are spread over.
        let Some(&(key, spread, share)) =
            keys.iter().filter(|(.., share)| *share < 0.5).max_by(|a, b| a.2.total_cmp(&b.2))
        else {
            return;
        };
        profile.rows = (profile.rows * share).max(1.0);
        for (index, class) in self.classes.iter_mut().enumerate() {
            for member in class.members.iter_mut().filter(|member| member.relation == relation) {
                member.spread = if index == key { spread } else { member.spread.in_part(profile.rows, share) };
            }
        }
    }

    /// The classes that have members on both sides.
    pub fn classes_between(&self, left: Set, right: Set) -> impl Iterator<Item = &Class> {
        self.classes.iter().filter(move |class| class.relations & left != 0 && class.relations & right != 0)
    }

    /// The predicates that neither side can apply alone.
    pub fn predicates_between(&self, left: Set, right: Set) -> impl Iterator<Item = &Predicate> {
        let applies = move |set: Set| set & !(left | right) == 0 && set & left != 0 && set & right != 0;
        self.predicates.iter().filter(move |predicate| applies(predicate.relations))
    }

    /// The kind, conditions and membership of the join of two sets, and the filters above it. Of equal columns on the
    /// left, it compares the one whose relation has the greatest `worth`.
    pub fn join_of(&self, left: Set, right: Set, worth: &[f64]) -> (JoinKind, Vec<Expr>, Option<Expr>, Vec<Expr>) {
        let predicates = self.predicates_between(left, right).map(|predicate| predicate.expr.clone());
        if let Some(attachment) = self.attachment(right) {
            return (
                attachment.kind.clone(),
                attachment.conditions.clone(),
                attachment.membership.clone(),
                predicates.collect(),
            );
        }
        let key = |class: &Class| {
            let worth = |member: &Member| if member.spread.reaches_scan { worth[member.relation] } else { -1.0 };
            let probe = class.members_in(left).max_by(|a, b| worth(a).total_cmp(&worth(b)))?;
            Some(probe.expr.clone().compare(class.op, class.members_in(right).next()?.expr.clone()))
        };
        (
            JoinKind::Inner,
            self.classes_between(left, right).filter_map(key).chain(predicates).collect(),
            None,
            Vec::new(),
        )
    }

    pub fn take_relation(&mut self, set: Set) -> (Plan, Profile) {
        let relation = &mut self.relations[set.trailing_zeros() as usize];
        (relation.plan.take(), mem::take(&mut relation.profile))
    }
}

impl Class {
    pub fn members_in(&self, set: Set) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(move |member| set & 1 << member.relation != 0)
    }
}

impl Attachment {
    fn new(join: Join, plan: &Plan, profile: &Profile, earlier: &Columns) -> Attachment {
        let tests = || join.conditions.iter().chain(join.membership.iter().flat_map(conjuncts));
        let own = output_ids(plan);
        let keys: Vec<(&Expr, &Expr)> =
            join.conditions.iter().filter_map(|condition| join_key(condition, &own)).collect();
        let reached =
            keys.iter().filter(|(other, _)| join.kind == JoinKind::Semi && earlier.profile.spread(other).reaches_scan);
        Attachment {
            needs: tests().fold(0, |set, test| set | earlier.relations_of(test)).max(1),
            matches: earlier.profile.matches(profile, tests()),
            filters: reached.fold(0, |set, (other, _)| set | earlier.relations_of(other)),
            is_filterable: keys.iter().any(|(_, own)| profile.spread(own).reaches_scan),
            has_inequality: join.conditions.iter().any(|condition| inequality(condition).is_some()),
            kind: join.kind,
            conditions: join.conditions,
            membership: join.membership,
        }
    }
}
