//! Any plan as a tree of labels, drawn as Spark draws it.

use std::fmt;
use std::time::Duration;

#[derive(Clone, Debug)]
pub struct Tree {
    pub label: String,
    /// What the operator did, if it was measured.
    pub metrics: Vec<Metric>,
    pub children: Vec<Tree>,
}

#[derive(Clone, Debug)]
pub struct Metric {
    pub name: String,
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug)]
pub enum Amount {
    Count(u64),
    Time(Duration),
    Bytes(u64),
}

impl Metric {
    pub fn new(name: impl Into<String>, amount: Amount) -> Metric {
        Metric { name: name.into(), amount }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match self.amount {
            Amount::Count(count) => write!(f, "{name}={count}"),
            Amount::Time(time) => write!(f, "{name}={:.1} ms", time.as_secs_f64() * 1e3),
            Amount::Bytes(bytes @ ..1024) => write!(f, "{name}={bytes} B"),
            Amount::Bytes(bytes) => {
                let power = (bytes.ilog2() / 10).min(3) as usize;
                write!(f, "{name}={:.1} {}B", bytes as f64 / (1u64 << (10 * power)) as f64, ["K", "M", "G"][power - 1])
            }
        }
    }
}

impl Tree {
    pub fn new(label: impl Into<String>, children: Vec<Tree>) -> Tree {
        Tree { label: label.into(), metrics: Vec::new(), children }
    }

    fn draw(&self, f: &mut fmt::Formatter<'_>, indent: &mut String) -> fmt::Result {
        match &self.metrics[..] {
            [] => writeln!(f, "{}", self.label)?,
            metrics => writeln!(f, "{}  ({})", self.label, super::list(metrics))?,
        }
        for (position, child) in self.children.iter().enumerate() {
            let (branch, stem) = if position + 1 == self.children.len() { ("+- ", "   ") } else { (":- ", ":  ") };
            write!(f, "{indent}{branch}")?;
            indent.push_str(stem);
            child.draw(f, indent)?;
            indent.truncate(indent.len() - stem.len());
        }
        Ok(())
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.draw(f, &mut String::new())
    }
}
