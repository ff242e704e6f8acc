//! Gathering evidence about the columns of files, from a sample or from every record.

use std::sync::Arc;

use arrow::buffer::Buffer;

use super::blocks::{Blocks, Cursor};
use super::input::Rest;
use super::{Block, HEAD_BYTES, Inputs, PADDING, RecordFormat, whole_lines};
use crate::config::{Config, Inference};
use crate::error::Result;
use crate::runtime::{map_in_parallel, take_turns};

const SAMPLED_FILES: usize = 16;
/// Sorted files show their larger values late, so stretches from their middle and end join the sample.
const EXCERPTS: u64 = 4;
const EXCERPT_BYTES: usize = 16 << 10;

/// The evidence of each worker, and whether it covers every record.
pub fn survey<F: RecordFormat>(format: &F, inputs: &Arc<Inputs>, config: &Config) -> Result<(Vec<F::Evidence>, bool)> {
    if F::needs_all_records(config.inference) {
        return Ok((all_records(format, inputs, config.threads)?, true));
    }
    let count = inputs.files.len();
    let sampled = if config.inference == Inference::Sample { count.min(SAMPLED_FILES) } else { count };
    let files: Vec<usize> = (0..sampled).map(|place| place * (count - 1) / (sampled - 1).max(1)).collect();
    let shares = files.chunks(sampled.div_ceil(config.threads).max(4)).collect();
    let samples = map_in_parallel(config.threads, shares, |files: &[usize]| {
        let (mut evidence, mut scratch, mut is_complete) = Default::default();
        for (place, &file) in files.iter().enumerate() {
            is_complete = sample(format, inputs, file, &mut scratch, &mut evidence)? && (is_complete || place == 0);
        }
        Ok((evidence, is_complete))
    })?;
    let is_complete = sampled == count && samples.iter().all(|(_, is_complete)| *is_complete);
    Ok((samples.into_iter().map(|(evidence, _)| evidence).collect(), is_complete))
}

pub fn all_records<F: RecordFormat>(format: &F, inputs: &Arc<Inputs>, threads: usize) -> Result<Vec<F::Evidence>> {
    let blocks = Blocks::new(inputs.clone(), (0..inputs.files.len()).collect(), threads);
    let mut workers: Vec<(Cursor<F>, F::Scratch, F::Evidence)> = (0..threads).map(|_| Default::default()).collect();
    take_turns(threads, &mut workers, |(cursor, scratch, evidence)| {
        let observe = |layout: &F::Layout, block: &Block| {
            format.observe(layout, block, scratch, evidence);
            Ok(())
        };
        Ok(blocks.next(format, cursor, false, observe)?.is_some() || blocks.claim(format, cursor)?.is_some())
    })?;
    Ok(workers.into_iter().map(|(.., evidence)| evidence).collect())
}

/// Observes the head of a file and some excerpts, and tells whether that was all of it.
fn sample<F: RecordFormat>(
    format: &F,
    inputs: &Inputs,
    file: usize,
    scratch: &mut F::Scratch,
    evidence: &mut F::Evidence,
) -> Result<bool> {
    let (head, rest) = inputs.open(file, HEAD_BYTES)?;
    let is_whole = rest.is_nothing();
    let (layout, start) = format.layout(&head, is_whole).map_err(|fault| inputs.error(file, 0, fault, false))?;
    let records = &head[start..];
    let buffer = padded(&records[..if is_whole { records.len() } else { format.cut(&layout, records) }]);
    let block = Block::new(&buffer, file, is_whole).map_err(|fault| inputs.error(file, start as u64, fault, false))?;
    format.observe(&layout, &block, scratch, evidence);

    let Rest::Plain { file: plain, size, .. } = rest else { return Ok(is_whole) };
    let mut bytes = vec![0; EXCERPT_BYTES];
    let positions = (1..=EXCERPTS).map(|excerpt| (size - EXCERPT_BYTES as u64) / EXCERPTS * excerpt);
    let plain = plain.expecting(positions.clone().map(|position| position..position + EXCERPT_BYTES as u64));
    for position in positions {
        plain.read_exact_at(position, &mut bytes).map_err(|cause| inputs.unreadable(file, cause))?;
        let lines = &bytes[memchr::memchr(b'\n', &bytes).map_or(bytes.len(), |first| first + 1)..];
        if let Ok(block) = Block::new(&padded(&lines[..whole_lines(lines)]), file, false) {
            format.observe(&layout, &Block { is_excerpt: true, ..block }, scratch, evidence);
        }
    }
    Ok(false)
}

fn padded(text: &[u8]) -> Buffer {
    Buffer::from_vec([text, &[0; PADDING]].concat())
}
