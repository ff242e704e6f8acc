//! The steps that lead to a dataset, without their types.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::with_room;

pub struct Lineage {
    /// Later steps have higher numbers.
    pub number: u64,
    pub name: Cow<'static, str>,
    inputs: Vec<Arc<Lineage>>,
    /// Whether all of its input is computed and kept before anything reads it.
    ends_stage: bool,
    /// Whether computing a partition again gives the same elements, so that it can be rebuilt on its own.
    pub is_repeatable: bool,
}

impl Lineage {
    pub fn next_number() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        NEXT.fetch_add(1, Relaxed)
    }

    pub fn new<const N: usize>(name: impl Into<Cow<'static, str>>, inputs: [&Arc<Lineage>; N]) -> Lineage {
        Lineage {
            number: Lineage::next_number(),
            name: name.into(),
            is_repeatable: inputs.iter().all(|input| input.is_repeatable),
            inputs: inputs.into_iter().cloned().collect(),
            ends_stage: false,
        }
    }

    pub fn ending_stage(mut self) -> Lineage {
        (self.ends_stage, self.is_repeatable) = (true, true);
        self
    }

    pub fn repeatable(mut self, is_repeatable: bool) -> Lineage {
        self.is_repeatable = is_repeatable;
        self
    }

    pub fn explain(&self) -> String {
        let (mut listing, mut last) = (Listing::default(), String::new());
        listing.add(self, &mut last);
        let stages = listing.stages.iter().chain([&last]).filter(|steps| !steps.is_empty());
        stages.zip(1..).map(|(steps, number)| format!("Stage {number}\n{steps}")).collect()
    }
}

impl Drop for Lineage {
    fn drop(&mut self) {
        with_room(|| self.inputs.clear());
    }
}

#[derive(Default)]
struct Listing {
    /// In the order in which they run.
    stages: Vec<String>,
    labels: HashMap<u64, usize>,
}

impl Listing {
    /// Lists a step after its inputs, unless it is listed already, and gives its label.
    fn add(&mut self, step: &Lineage, reading_stage: &mut String) -> usize {
        if let Some(&label) = self.labels.get(&step.number) {
            return label;
        }
        let mut own_stage = String::new();
        let stage = if step.ends_stage { &mut own_stage } else { reading_stage };
        let inputs = step.inputs.iter().map(|input| format!("#{}", with_room(|| self.add(input, stage))));
        let inputs = inputs.collect::<Vec<_>>().join(", ");
        let (label, arrow) = (self.labels.len() + 1, if inputs.is_empty() { "" } else { " <- " });
        self.labels.insert(step.number, label);
        *stage += &format!("  #{label} {}{arrow}{inputs}\n", step.name);
        self.stages.extend(step.ends_stage.then_some(own_stage));
        label
    }
}
