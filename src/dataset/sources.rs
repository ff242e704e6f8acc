//! Datasets of values in memory, and of text files.

use std::path::Path;
use std::sync::Arc;

use super::Dataset;
use super::engine::{Chunks, Lineage, Part, check_partitions, parallelism, parts};
use crate::api::{DataFrameReader, Session};
use crate::error::Result;
use crate::formats::TextSplits;

impl Session {
    /// A dataset of these values, in order.
    pub fn parallelize<T: Clone + Send + Sync + 'static>(&self, items: impl IntoIterator<Item = T>) -> Dataset<T> {
        let items: Vec<T> = items.into_iter().collect();
        let partitions = items.len().clamp(1, parallelism(self));
        self.parallelize_into(items, partitions)
    }

    /// As [`parallelize`](Self::parallelize), cut evenly into so many partitions.
    pub fn parallelize_into<T: Clone + Send + Sync + 'static>(
        &self,
        items: impl IntoIterator<Item = T>,
        partitions: usize,
    ) -> Dataset<T> {
        slices(self, Arc::new(items.into_iter().collect()), partitions)
    }

    /// The lines of a file, of a folder's files or of those that match a glob. Large files are split among workers, and
    /// compressed ones are decompressed. [`DataFrameReader::text_file`] takes options.
    pub fn text_file(&self, path: impl AsRef<Path>) -> Result<Dataset<String>> {
        self.read().text_file(path)
    }
}

fn slices<T: Clone + Send + Sync + 'static>(session: &Session, items: Arc<Vec<T>>, partitions: usize) -> Dataset<T> {
    Dataset::new(session, Lineage::new(format!("parallelize {} into {partitions}", items.len()), []), move |_| {
        check_partitions("parallelize_into", partitions)?;
        let items = items.clone();
        Ok(parts((0..partitions).map(move |number| {
            let (items, start, end) =
                (items.clone(), number * items.len() / partitions, (number + 1) * items.len() / partitions);
            Part::new((end - start) * size_of::<T>(), move || {
                let (items, mut next) = (items.clone(), start);
                Ok(Chunks::new(move |chunk, wanted| {
                    chunk.extend_from_slice(&items[next..end.min(next + wanted)]);
                    next += chunk.len();
                    Ok(!chunk.is_empty())
                }))
            })
        })))
    })
}

impl DataFrameReader {
    /// The records of text files. The files are listed now, and read when an action runs.
    ///
    /// The option `lineSep` names any delimiter in place of a line break, `wholeText` makes each file one record, and
    /// `maxPartitionBytes` sets the size of partitions.
    pub fn text_file(self, path: impl AsRef<Path>) -> Result<Dataset<String>> {
        let (session, files) = self.into_files(path.as_ref())?;
        let splits = Arc::new(TextSplits::new(&files, &session.settings())?);
        let name = format!("text_file {} in {}", files.paths.join(", "), splits.count());
        Ok(Dataset::new(&session, Lineage::new(name, []), move |_| {
            let splits = splits.clone();
            Ok(parts((0..splits.count()).map(move |split| {
                let splits = splits.clone();
                Part::new(splits.bytes(split), move || {
                    let mut records = splits.clone().read(split);
                    Ok(Chunks::new(move |chunk, wanted| records.next(chunk, wanted)))
                })
            })))
        }))
    }
}
