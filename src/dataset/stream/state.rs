//! A state for each key, as a row of a store. Only the rows that change are written to the checkpoint.

use std::sync::Arc;

use super::DStream;
use super::encoding::{byte_store, bytes_in, column, decode, describe, encode};
use crate::api::Session;
use crate::dataset::engine::CHUNK;
use crate::dataset::{Data, Dataset, Key};
use crate::error::{Error, Result};
use crate::streaming::Store;
use crate::vector::Batch;

/// An encoded key with its new state, or with none if it is removed.
type Change = (Vec<u8>, Option<Vec<u8>>);

impl<K: Key, V: Data> DStream<(K, V)> {
    /// For each interval, every key with its state. As in Spark, `update` gets each key's new values, which may be
    /// none, and its state if it has one; and gives the new state, or `None` to drop the key.
    ///
    /// Each batch visits all keys. Where there are many, use [`map_with_state`](Self::map_with_state).
    pub fn update_state_by_key<S: Data>(
        &self,
        update: impl Fn(Vec<V>, Option<S>) -> Option<S> + Send + Sync + 'static,
    ) -> DStream<(K, S)> {
        let (position, input, update) = (self.add_state::<S>(), self.clone(), Arc::new(update));
        DStream::new(&self.context, self.slide, move |tick| {
            let Some(pairs) = input.at(tick)? else { return Ok(None) };
            let (store, update) = (&mut tick.states[position].store, update.clone());
            let met = rows::<K>(&pairs.session, store)?.full_outer_join(&pairs.group_by_key());
            let changes = met.try_flat_map(move |(key, (old, values))| {
                let new = update(values.unwrap_or_default(), old.as_deref().map(decode).transpose()?);
                let new = new.as_ref().map(encode).transpose()?;
                (new != old).then(|| Ok::<_, Error>((encode(&key)?, new))).transpose()
            });
            apply(store, changes.collect()?)?;
            Ok(Some(rows::<K>(&pairs.session, store)?.try_map(|(key, state)| decode(&state).map(|state| (key, state)))))
        })
    }

    /// For each interval, what `f` makes of each key that has new values. It gets those and the key's state, which it
    /// can set, change or take. Other keys are not visited, so a batch costs what its own size does.
    pub fn map_with_state<S: Data, U: Data>(
        &self,
        f: impl Fn(K, Vec<V>, &mut Option<S>) -> U + Send + Sync + 'static,
    ) -> DStream<U> {
        let (position, input, f) = (self.add_state::<S>(), self.clone(), Arc::new(f));
        DStream::new(&self.context, self.slide, move |tick| {
            let Some(pairs) = input.at(tick)? else { return Ok(None) };
            let (store, f) = (&mut tick.states[position].store, f.clone());
            let groups = pairs.group_by_key().try_map(|group| encode(&group.0).map(|key| (key, group)));
            let (keys, groups): (Vec<_>, Vec<_>) = groups.collect()?.into_iter().unzip();
            let states = look_up(store, &keys)?;
            let outcomes =
                pairs.session.parallelize(groups.into_iter().zip(states)).try_map(move |((key, values), old)| {
                    let mut state = old.as_deref().map(decode).transpose()?;
                    let output = f(key, values, &mut state);
                    let new = state.as_ref().map(encode).transpose()?;
                    Ok::<_, Error>(((new != old).then_some(new), output))
                });
            let (states, outputs): (Vec<_>, Vec<_>) = outcomes.collect()?.into_iter().unzip();
            apply(store, keys.into_iter().zip(states).filter_map(|(key, state)| Some((key, state?))).collect())?;
            Ok(Some(pairs.session.parallelize(outputs)))
        })
    }

    fn add_state<S: Data>(&self) -> usize {
        self.context.add_state(format!("a {} for each {}", describe::<S>(), describe::<K>()), byte_store())
    }
}

/// Each key with its encoded state, as they are now.
fn rows<K: Key>(session: &Session, store: &Store) -> Result<Dataset<(K, Vec<u8>)>> {
    let mut slices = Vec::new();
    for batch in store.all()? {
        let (keys, states) = (bytes_in(&batch, 0)?, bytes_in(&batch, 1)?);
        let cut = |start: usize| [&keys, &states].map(|all| all.slice(start, CHUNK.min(batch.rows - start)));
        slices.extend((0..batch.rows).step_by(CHUNK).map(cut));
    }
    Ok(session.parallelize(slices).try_flat_map(|[keys, states]| {
        let rows = keys.iter().flatten().zip(states.iter().flatten());
        rows.map(|(key, state)| Ok((decode(key)?, state.to_vec()))).collect::<Result<Vec<_>>>()
    }))
}

fn look_up(store: &mut Store, keys: &[Vec<u8>]) -> Result<Vec<Option<Vec<u8>>>> {
    let ((rows, found), mut states) = (store.get(&[column(keys)])?, vec![None; keys.len()]);
    if !rows.is_empty() {
        rows.iter()
            .zip(&bytes_in(&found, 0)?)
            .for_each(|(&row, state)| states[row as usize] = state.map(<[u8]>::to_vec));
    }
    Ok(states)
}

fn apply(store: &mut Store, changes: Vec<Change>) -> Result<()> {
    let (kept, removed): (Vec<_>, Vec<_>) = changes.into_iter().partition(|(_, state)| state.is_some());
    store.remove(Batch::new(vec![column(removed.iter().map(|(key, _)| key))], removed.len()))?;
    let columns = vec![column(kept.iter().map(|(key, _)| key)), column(kept.iter().flat_map(|(_, state)| state))];
    store.put(Batch::new(columns, kept.len()), None)
}
