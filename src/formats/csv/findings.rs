//! The evidence about all the columns of a table, by name.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::evidence::Evidence;

#[derive(Default)]
pub struct Findings {
    /// By the name in lower case.
    columns: HashMap<String, Finding>,
    pub suspects_backslash: bool,
}

pub struct Finding {
    pub name: String,
    /// The file and the position in it where the column first appears.
    pub place: (usize, usize),
    /// Whether it is only what follows the separator at the end of each row.
    pub is_spare: bool,
    pub evidence: Evidence,
}

impl Findings {
    pub fn evidence(&self, name: &str) -> Option<Evidence> {
        self.columns.get(&name.to_lowercase()).map(|known| known.evidence)
    }

    pub fn add(&mut self, finding: Finding) {
        match self.columns.entry(finding.name.to_lowercase()) {
            Entry::Vacant(slot) => _ = slot.insert(finding),
            Entry::Occupied(slot) => {
                let known = slot.into_mut();
                known.evidence.merge(&finding.evidence);
                known.is_spare &= finding.is_spare;
                if finding.place < known.place {
                    (known.name, known.place) = (finding.name, finding.place);
                }
            }
        }
    }

    /// The columns that several workers found, in the order in which they first appear.
    pub fn columns(parts: Vec<Findings>) -> Vec<Finding> {
        let mut all = Findings::default();
        parts.into_iter().flat_map(|part| part.columns.into_values()).for_each(|finding| all.add(finding));
        let mut found: Vec<_> = all.columns.into_values().filter(|it| !it.is_spare || it.evidence.has_text).collect();
        found.sort_by_key(|finding| finding.place);
        found
    }
}
