//! Which experts are resident: a function of the snapshot and of the text before the chunk, and nothing else.

use std::collections::BTreeSet;

use super::PoolShape;

/// Places in the pool, each with the position at which it was admitted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WorkingSet(Vec<(usize, usize)>);

/// Places from the largest value to the smallest; equal values keep their order.
pub(super) fn ranked(values: &[f32]) -> Vec<usize> {
    let mut places: Vec<usize> = (0..values.len()).collect();
    places.sort_by(|a, b| values[*b].total_cmp(&values[*a]));
    places
}

impl WorkingSet {
    /// The experts most in demand, with no regard for who is resident now.
    pub(crate) fn best(demand: &[f32], shape: &PoolShape, position: usize) -> Self {
        Self(ranked(demand).into_iter().take(shape.resident).map(|place| (place, position)).collect())
    }

    /// Every expert that is in one of `sets`.
    pub(super) fn merge(sets: &[&Self]) -> Self {
        let indices: BTreeSet<_> = sets.iter().flat_map(|set| set.places()).collect();
        Self(indices.into_iter().map(|index| (index, 0)).collect())
    }

    /// Lets outsiders in where they beat the weakest resident by the margin, sparing those who have not
    /// yet had their dwell.
    pub(crate) fn revise(&mut self, demand: &[f32], shape: &PoolShape, position: usize) {
        for outsider in ranked(demand) {
            if self.0.iter().any(|(place, _)| *place == outsider) {
                continue;
            }
            let settled = self.0.iter_mut().filter(|(_, since)| position - since >= shape.dwell);
            match settled.min_by(|a, b| demand[a.0].total_cmp(&demand[b.0])) {
                Some(weakest) if demand[outsider] > shape.margin * demand[weakest.0] => {
                    *weakest = (outsider, position)
                }
                _ => return,
            }
        }
    }

    /// Gives `place` the slot of the last to be chosen, unless it has one.
    pub(super) fn make_room_for(&mut self, place: usize) {
        if self.0.iter().all(|(resident, _)| *resident != place)
            && let Some(last) = self.0.last_mut()
        {
            last.0 = place;
        }
    }

    /// In the pool's order, so that sums over experts do not depend on who came first.
    pub(crate) fn places(&self) -> Vec<usize> {
        let mut places: Vec<usize> = self.0.iter().map(|(place, _)| *place).collect();
        places.sort_unstable();
        places
    }
}
