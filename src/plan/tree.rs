//! Any plan as a tree of labels, drawn as Spark draws it.

use std::fmt;

#[derive(Clone, Debug)]
pub struct Tree {
    pub label: String,
    pub children: Vec<Tree>,
}

impl Tree {
    pub fn new(label: impl Into<String>, children: Vec<Tree>) -> Tree {
        Tree { label: label.into(), children }
    }

    fn draw(&self, f: &mut fmt::Formatter<'_>, indent: &mut String) -> fmt::Result {
        writeln!(f, "{}", self.label)?;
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
