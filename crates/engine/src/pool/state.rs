//! What a snapshot records of a pool beside its tensors.

use serde::{Deserialize, Serialize};

/// The recent loss is an average over about this many bytes.
const RECENT_BYTES: f64 = 50_000.0;

/// Everything about a pool that its results depend on. A snapshot keeps its own; `config.yaml` explains each.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ts_rs::TS)]
#[serde(deny_unknown_fields)]
pub struct PoolShape {
    pub experts: usize,
    pub resident: usize,
    pub top: usize,
    pub hidden: usize,
    pub sites: usize,
    pub reach: f64,
    pub first_chunk: usize,
    pub chunk: usize,
    pub margin: f32,
    pub dwell: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExpertRecord {
    /// Permanent: it names the expert's objects.
    pub id: u32,
    /// Its running share of admissions.
    pub admissions: f32,
    /// How many positions have chosen it in training.
    pub addressed: u64,
    /// On the pool's clock. Zero for those that the pool began with.
    pub born: u64,
    pub last_addressed: u64,
}

impl ExpertRecord {
    pub(crate) fn new(id: u32, now: u64) -> Self {
        Self { id, admissions: 0.0, addressed: 0, born: now, last_addressed: now }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PoolState {
    pub shape: PoolShape,
    pub experts: Vec<ExpertRecord>,
    /// When each pruned expert was born.
    pub pruned: Vec<u64>,
    pub steps: u64,
    /// The clock: bytes learned from so far.
    pub bytes: u64,
    /// When the pool was last pruned and grown, and until when its newest expert is given a slot.
    pub(crate) tended: u64,
    pub(crate) guest_until: u64,
    /// The training loss of late, per byte.
    pub(crate) recent_loss: f64,
    /// In tokens.
    pub context: usize,
    /// How much easier the last quarter of a window was than the one before, summed, and over how many windows.
    pub(crate) far_gain: (f64, u32),
}

impl PoolState {
    pub(crate) fn new(shape: &PoolShape, context: usize) -> Self {
        let experts = (0..shape.experts as u32).map(|id| ExpertRecord::new(id, 0)).collect();
        let (shape, pruned) = (shape.clone(), Vec::new());
        Self {
            shape,
            experts,
            pruned,
            steps: 0,
            bytes: 0,
            tended: 0,
            guest_until: 0,
            recent_loss: 0.0,
            context,
            far_gain: (0.0, 0),
        }
    }

    /// Whether an object on the shelf belongs to this pool, and not to an expert that was pruned.
    pub fn uses(&self, object: &str) -> bool {
        let id = object.split_once('-').and_then(|(_, id)| id.parse::<u32>().ok());
        id.is_none_or(|id| self.experts.iter().any(|expert| expert.id == id))
    }

    /// Moves the clock on by a window of `bytes` whose tokens had these losses.
    pub(crate) fn note_reading(&mut self, bytes: usize, losses: &[f32]) {
        let sum = |losses: &[f32]| losses.iter().copied().map(f64::from).sum::<f64>();
        self.bytes += bytes as u64;
        let span = RECENT_BYTES.min(self.bytes as f64).max(bytes.max(1) as f64);
        self.recent_loss += (sum(losses) - self.recent_loss * bytes as f64) / span;
        if losses.len() > self.context * 3 / 4 {
            let (quarter, far) = (losses.len() / 4, &losses[losses.len() - losses.len() / 4 * 2..]);
            self.far_gain.0 += (sum(&far[..quarter]) - sum(&far[quarter..])) / quarter as f64;
            self.far_gain.1 += 1;
        }
    }
}
