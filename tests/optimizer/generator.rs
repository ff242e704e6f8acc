//! Random tables and queries, in the SQL that Spark and DuckDB share. No query fails, or depends on row order.

use fastrand::Rng;

const TABLES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Small enough for any arithmetic.
    Small,
    /// Has the least and greatest BIGINT, so it is only compared.
    Extreme,
    Money,
    Text,
    Day,
    /// Has NaN and an infinity, so it is only compared.
    Real,
}

#[derive(Clone)]
struct Column {
    name: String,
    kind: Kind,
}

#[derive(Clone)]
struct Relation {
    name: String,
    columns: Vec<Column>,
}

pub struct Table {
    pub name: String,
    /// The list of columns, as in CREATE TABLE.
    pub schema: String,
    /// Each row as it is written in VALUES.
    pub rows: Vec<String>,
}

/// A query in three parts, so that its rows can be split by the predicate.
pub struct Query {
    pub select: String,
    pub predicate: String,
}

pub struct Generator {
    random: Rng,
    /// Tables, and the common table expressions of the current query.
    relations: Vec<Relation>,
    aliases: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Generator {
        Generator { random: Rng::with_seed(seed), relations: Vec::new(), aliases: 0 }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn kind(&mut self) -> Kind {
        let others = [Kind::Extreme, Kind::Money, Kind::Money, Kind::Text, Kind::Text, Kind::Day, Kind::Real];
        if self.one_in(2) { Kind::Small } else { self.pick(&others) }
    }

    fn kinds(&mut self) -> Vec<Kind> {
        (0..self.random.usize(1..4)).map(|_| self.kind()).collect()
    }

    fn alias(&mut self) -> String {
        self.aliases += 1;
        format!("r{}", self.aliases)
    }

    pub fn tables(&mut self) -> Vec<Table> {
        (0..TABLES).map(|index| self.table(format!("t{index}"))).collect()
    }

    fn table(&mut self, name: String) -> Table {
        let kinds = [vec![Kind::Small, Kind::Small], self.kinds()].concat();
        let mut schema = Vec::new();
        for (index, kind) in kinds.iter().enumerate() {
            let ty = match kind {
                Kind::Small => self.pick(&["INT", "INT", "BIGINT"]),
                Kind::Extreme => "BIGINT",
                Kind::Money => "DECIMAL(7,2)",
                Kind::Text => "STRING",
                Kind::Day => "DATE",
                Kind::Real => "DOUBLE",
            };
            schema.push(format!("c{index} {ty}"));
        }
        let (count, null_odds) = (self.pick(&[0, 1, 4, 6, 9, 9, 14, 30]), self.pick(&[3, 6, 1000]));
        let mut value = |kind: &Kind| if self.one_in(null_odds) { "NULL".to_owned() } else { self.literal(*kind) };
        let rows =
            (0..count).map(|_| format!("({})", kinds.iter().map(&mut value).collect::<Vec<_>>().join(", "))).collect();
        self.relations.push(Relation { name: name.clone(), columns: numbered(&kinds) });
        Table { name, schema: schema.join(", "), rows }
    }

    fn literal(&mut self, kind: Kind) -> String {
        match kind {
            Kind::Small => self.random.i32(0..4).to_string(),
            Kind::Extreme => {
                self.pick(&["-9223372036854775807", "9223372036854775807", "0", "1", "4294967296"]).to_owned()
            }
            Kind::Money => self.pick(&["0.00", "1.50", "-2.25", "99999.99"]).to_owned(),
            Kind::Text => {
                self.pick(&["'a'", "'ab'", "'é'", "'longer than twelve bytes'", "'longer than that'"]).to_owned()
            }
            Kind::Day => format!("DATE '{}'", self.pick(&["1969-12-31", "1970-01-01", "2024-02-29", "9999-12-31"])),
            Kind::Real => format!("CAST('{}' AS DOUBLE)", self.pick(&["0", "-1.5", "2.25", "NaN", "-Infinity"])),
        }
    }

    pub fn query(&mut self) -> Query {
        self.relations.truncate(TABLES);
        let mut with = String::new();
        if self.one_in(3) {
            let (name, kinds) = (self.alias(), [vec![Kind::Small], self.kinds()].concat());
            with = format!("WITH {name} AS ({}) ", self.select(&kinds, &[], 1));
            self.relations.extend(vec![Relation { name, columns: numbered(&kinds) }; 2]);
        }
        let (from, columns) = if self.one_in(8) { self.beside_own_group() } else { self.from(&[], 2) };
        let kinds = self.kinds();
        let list = named(kinds.iter().map(|&kind| self.value(kind, &columns, 1)).collect());
        Query { select: format!("{with}SELECT {list} FROM {from}"), predicate: self.predicate(&columns, 2) }
    }

    /// Rows joined with an aggregate of the same rows.
    fn beside_own_group(&mut self) -> (String, Vec<Column>) {
        let ((from, mut columns), alias, kind) = (self.from(&[], 0), self.alias(), self.kind());
        let (key, total) = (self.pick(&columns), self.aggregate(kind, &columns));
        let (name, partner) = (&key.name, if self.one_in(4) { self.column(key.kind, &columns) } else { None });
        let filter = if self.one_in(4) { format!("WHERE {}", self.predicate(&columns, 0)) } else { String::new() };
        let grouped = format!("(SELECT {name} AS c0, {total} AS c1 FROM {from} {filter} GROUP BY {name}) {alias}");
        columns.extend(qualified(&alias, &numbered(&[key.kind, kind])));
        (format!("{from} INNER JOIN {grouped} ON {} = {alias}.c0", partner.as_ref().unwrap_or(name)), columns)
    }

    /// A query with columns `c0`, `c1` and so on. Its WHERE clauses may use `outer`.
    fn select(&mut self, kinds: &[Kind], outer: &[Column], depth: usize) -> String {
        if depth > 0 && self.one_in(6) {
            let operator =
                self.pick(&["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "EXCEPT ALL", "INTERSECT ALL"]);
            return format!(
                "({}) {operator} ({})",
                self.select(kinds, outer, depth - 1),
                self.select(kinds, outer, depth - 1)
            );
        }
        let (source, columns) = self.filtered(outer, depth);
        let mut values: Vec<String> = kinds.iter().map(|&kind| self.value(kind, &columns, 0)).collect();
        match self.random.u32(..10) {
            0..4 => self.grouped(kinds, &source, &columns),
            4 => format!("SELECT DISTINCT {} FROM {source}", named(values)),
            5 => {
                let order: Vec<String> =
                    (0..kinds.len()).map(|index| format!("c{index} {}", self.direction())).collect();
                let (limit, offset) = (self.random.u32(..4), self.pick(&[0, 0, 1]));
                let (list, alias, order) = (named(values), self.alias(), order.join(", "));
                format!(
                    "SELECT * FROM (SELECT {list} FROM {source}) {alias} ORDER BY {order} LIMIT {limit} OFFSET {offset}"
                )
            }
            6 | 7 => {
                values[0] = self.window(kinds[0], &values[0], &columns);
                format!("SELECT {} FROM {source}", named(values))
            }
            _ => format!("SELECT {} FROM {source}", named(values)),
        }
    }

    /// A window function of `value`. One that tells tied rows apart is ordered by every column.
    fn window(&mut self, kind: Kind, value: &str, columns: &[Column]) -> String {
        let partition =
            if self.one_in(3) { String::new() } else { format!("PARTITION BY {}", self.pick(columns).name) };
        let (key, direction) = (self.pick(columns), self.direction());
        let by_key = format!("{partition} ORDER BY {} {direction}", key.name);
        let by_all =
            columns.iter().fold(by_key.clone(), |order, column| format!("{order}, {} NULLS FIRST", column.name));
        let starts = ["UNBOUNDED PRECEDING", "9 PRECEDING", "1 PRECEDING", "CURRENT ROW"];
        let ends = ["CURRENT ROW", "2 FOLLOWING", "11 FOLLOWING", "UNBOUNDED FOLLOWING"];
        let frame = match self.random.u32(..8) {
            0 => "BETWEEN 3 PRECEDING AND 1 PRECEDING".to_owned(),
            1 => "BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING".to_owned(),
            _ => format!("BETWEEN {} AND {}", self.pick(&starts), self.pick(&ends)),
        };
        let aggregate = if kind == Kind::Small { self.pick(&["sum", "count", "min"]) } else { "max" };
        match self.random.u32(..9) {
            0 if kind == Kind::Small => format!("{} OVER ({by_key})", self.pick(&["rank()", "dense_rank()"])),
            1 if kind == Kind::Small => format!("{} OVER ({by_all})", self.pick(&["row_number()", "ntile(3)"])),
            2 => format!("{}({value}, {}) OVER ({by_all})", self.pick(&["lag", "lead"]), self.pick(&[1, 2, 7])),
            3 => {
                let call = self.pick(&["first_value({})", "last_value({})", "nth_value({}, 2)"]).replace("{}", value);
                format!("{call} OVER ({by_all} ROWS {frame})")
            }
            4 => format!("{aggregate}({value}) OVER ({by_all} ROWS {frame})"),
            5 if key.kind == Kind::Small => format!("{aggregate}({value}) OVER ({by_key} RANGE {frame})"),
            6 => format!("{aggregate}({value}) OVER ({partition})"),
            _ => format!("{aggregate}({value}) OVER ({by_key})"),
        }
    }

    fn direction(&mut self) -> &'static str {
        self.pick(&["ASC NULLS FIRST", "ASC NULLS LAST", "DESC NULLS LAST"])
    }

    fn grouped(&mut self, kinds: &[Kind], source: &str, columns: &[Column]) -> String {
        let mut keys: Vec<Column> = (0..self.random.usize(..3)).map(|_| self.pick(columns)).collect();
        keys.dedup_by(|a, b| a.name == b.name);
        let mut value = |&kind: &Kind| match keys.iter().find(|key| key.kind == kind) {
            Some(key) if self.one_in(2) => key.name.clone(),
            _ => self.aggregate(kind, columns),
        };
        let mut sql = format!("SELECT {} FROM {source}", named(kinds.iter().map(&mut value).collect()));
        let names: Vec<&str> = keys.iter().map(|key| &*key.name).collect();
        match (&names[..], self.random.u32(..4)) {
            ([], _) => {}
            // Engines differ on whether the empty set has a row when the input has none.
            ([a, b], 0) => sql += &format!(" GROUP BY GROUPING SETS (({a}, {b}), ({a}), ({b}))"),
            _ => sql += &format!(" GROUP BY {}", names.join(", ")),
        }
        if self.one_in(4) {
            sql += &format!(
                " HAVING {} {} {}",
                self.aggregate(Kind::Small, columns),
                self.comparison(),
                self.literal(Kind::Small)
            );
        }
        sql
    }

    fn aggregate(&mut self, kind: Kind, columns: &[Column]) -> String {
        let (value, distinct) = (self.value(kind, columns, 0), self.pick(&["", "", "", "DISTINCT "]));
        let filter =
            if self.one_in(6) { format!(" FILTER (WHERE {})", self.predicate(columns, 0)) } else { String::new() };
        match (kind, self.random.u32(..7)) {
            (Kind::Small, 0) => format!("count(*){filter}"),
            (Kind::Small, 1) => format!("count({distinct}{}){filter}", self.pick(columns).name),
            (Kind::Small, 2) => format!("CAST(floor(4 * avg({distinct}{value}){filter}) AS BIGINT)"),
            (Kind::Small | Kind::Money, 3 | 4) => format!("sum({distinct}{value}){filter}"),
            _ => format!("{}({value}){filter}", self.pick(&["min", "max"])),
        }
    }

    /// What follows FROM, with a WHERE clause.
    fn filtered(&mut self, outer: &[Column], depth: usize) -> (String, Vec<Column>) {
        let (from, columns) = self.from(outer, depth);
        let mut tests = Vec::new();
        if !outer.is_empty() && !self.one_in(5) {
            tests.push(self.link(&columns, outer));
            if self.one_in(4) {
                tests.push(self.predicate(&[&columns[..], outer].concat(), 0));
            }
        }
        if self.one_in(2) {
            tests.push(self.predicate(&columns, depth));
        }
        (if tests.is_empty() { from } else { format!("{from} WHERE {}", tests.join(" AND ")) }, columns)
    }

    fn from(&mut self, outer: &[Column], depth: usize) -> (String, Vec<Column>) {
        let (mut sql, mut columns) = self.relation(outer, depth);
        for _ in 0..self.pick(&[0, 0, 1, 1, 2, 3]).min(depth + 1) {
            if depth > 0 && outer.is_empty() && self.one_in(8) {
                let (kinds, alias, kind) = (self.kinds(), self.alias(), self.pick(&["INNER", "LEFT"]));
                sql += &format!(" {kind} JOIN LATERAL ({}) {alias} ON true", self.select(&kinds, &columns, depth - 1));
                columns.extend(qualified(&alias, &numbered(&kinds)));
                continue;
            }
            let (right, added) = self.relation(&[], depth);
            let mut condition = self.link(&columns, &added);
            if self.one_in(3) {
                condition = format!("{condition} AND {}", self.predicate(&[&columns[..], &added].concat(), 0));
            }
            let kind =
                self.pick(&["INNER", "INNER", "INNER", "INNER", "LEFT", "LEFT", "RIGHT", "FULL", "SEMI", "ANTI"]);
            sql += &format!(" {kind} JOIN {right} ON {condition}");
            if !["SEMI", "ANTI"].contains(&kind) {
                columns.extend(added);
            }
        }
        (sql, columns)
    }

    fn relation(&mut self, outer: &[Column], depth: usize) -> (String, Vec<Column>) {
        let alias = self.alias();
        let Relation { name, columns } = if depth > 0 && self.one_in(3) {
            let kinds = [vec![Kind::Small], self.kinds()].concat();
            Relation { name: format!("({})", self.select(&kinds, outer, depth - 1)), columns: numbered(&kinds) }
        } else {
            self.pick(&self.relations.clone())
        };
        (format!("{name} {alias}"), qualified(&alias, &columns))
    }

    /// A comparison between two sets of columns, mostly an equality.
    fn link(&mut self, left: &[Column], right: &[Column]) -> String {
        let column = self.pick(left);
        let operator = if self.one_in(4) { self.comparison() } else { "=" };
        match self.column(column.kind, right) {
            Some(other) => format!("({} {operator} {other})", column.name),
            None => format!("({} {operator} {})", self.value(Kind::Small, left, 0), self.value(Kind::Small, right, 0)),
        }
    }

    fn comparison(&mut self) -> &'static str {
        self.pick(&["=", "<>", "<", "<=", ">", ">=", "IS NOT DISTINCT FROM"])
    }

    fn column(&mut self, kind: Kind, columns: &[Column]) -> Option<String> {
        let fitting: Vec<&Column> = columns.iter().filter(|column| column.kind == kind).collect();
        (!fitting.is_empty()).then(|| self.pick(&fitting).name.clone())
    }

    fn value(&mut self, kind: Kind, columns: &[Column], depth: usize) -> String {
        let column = self.column(kind, columns).unwrap_or_else(|| self.literal(kind));
        match self.random.u32(..14) {
            0 => format!("coalesce({column}, {})", self.literal(kind)),
            1 => format!("CASE WHEN {} THEN {column} END", self.predicate(columns, 0)),
            2 if kind == Kind::Small => {
                format!("({column} {} {})", self.pick(&["+", "-"]), self.value(kind, columns, 0))
            }
            3..7 if depth > 0 => {
                let outer = self.outer(columns);
                let (source, inner) = self.filtered(outer, depth - 1);
                format!("(SELECT {} FROM {source})", self.aggregate(kind, &inner))
            }
            7 if depth > 0 => {
                let (from, inner) = self.from(&[], 0);
                let mut scalar = || {
                    format!("(SELECT {} FROM {from} WHERE {})", self.aggregate(kind, &inner), self.predicate(&inner, 0))
                };
                format!("coalesce({}, {}, {})", scalar(), scalar(), scalar())
            }
            _ => column,
        }
    }

    fn outer<'a>(&mut self, columns: &'a [Column]) -> &'a [Column] {
        if self.one_in(3) { &[] } else { columns }
    }

    fn predicate(&mut self, columns: &[Column], depth: usize) -> String {
        let (Column { name, kind }, not) = (self.pick(columns), self.pick(&["", "NOT "]));
        match self.random.u32(..14) {
            0..3 => {
                let (first, second) = (self.predicate(columns, depth), self.predicate(columns, 0));
                format!("({not}({first} {} {second}))", self.pick(&["AND", "OR"]))
            }
            3 => format!("({name} IS {not}NULL)"),
            4 => format!(
                "({name} {not}IN ({}, {}))",
                self.literal(kind),
                if self.one_in(4) { "NULL".into() } else { self.literal(kind) }
            ),
            5..8 if depth > 0 => {
                let outer = self.outer(columns);
                format!("({name} {not}IN ({}))", self.select(&[kind], outer, depth - 1))
            }
            8 | 9 if depth > 0 => format!("({not}EXISTS ({}))", self.select(&[kind], columns, depth - 1)),
            10 | 11 => format!("({name} {} {})", self.comparison(), self.value(kind, columns, depth)),
            _ => format!("({name} {} {})", self.comparison(), self.literal(kind)),
        }
    }
}

fn numbered(kinds: &[Kind]) -> Vec<Column> {
    kinds.iter().enumerate().map(|(index, &kind)| Column { name: format!("c{index}"), kind }).collect()
}

fn qualified(alias: &str, columns: &[Column]) -> Vec<Column> {
    columns.iter().map(|column| Column { name: format!("{alias}.{}", column.name), kind: column.kind }).collect()
}

fn named(values: Vec<String>) -> String {
    values.iter().enumerate().map(|(index, value)| format!("{value} AS c{index}")).collect::<Vec<_>>().join(", ")
}
