//! The pool: everything that learns. Small SwiGLU experts, paged from a shelf, and the router over them.

mod admission;
mod growth;
mod pager;
mod pass;
mod state;

use std::sync::Arc;

use candle_core::{DType, Device, Tensor};
use rand::prelude::*;

pub(crate) use self::admission::WorkingSet;
#[cfg(test)]
pub(crate) use self::growth::Brake;
pub use self::growth::Growth;
use self::pager::Pager;
pub use self::pager::{Shelf, ShelfError, Tier};
pub(crate) use self::pass::Pass;
pub use self::state::{ExpertRecord, PoolShape, PoolState};
use crate::optimiser::{Parameter, Tensors};
use crate::{Error, Optimiser, Pace, Result};

/// How much of an expert's running share of admissions each step keeps.
const ADMISSION_DECAY: f32 = 0.999;
/// On a GPU, an expert that has learned holds f32 weights, their bf16 copy and two f32 moments.
const DEVICE_BYTES_PER_WEIGHT: usize = 14;

/// What a trunk asks of a new pool.
pub(crate) struct Seed {
    pub sites: usize,
    pub width: usize,
    /// Of the router and an expert's first matrix, and of its second.
    pub deviations: [f32; 2],
    /// The trunk's own tensors, if it learns.
    pub trunk: Vec<Tensor>,
    pub context: usize,
}

pub(crate) fn normal(random: &mut StdRng, count: usize, deviation: f32) -> Vec<f32> {
    random
        .sample_iter::<f32, _>(rand_distr::StandardNormal)
        .take(count)
        .map(|value| value * deviation)
        .collect()
}

pub(crate) struct Pool {
    pub state: PoolState,
    /// A byte trunk's tensors. They are always in memory, and step with the pool.
    pub trunk: Vec<Parameter>,
    /// Each expert's router row and scale. They are many and small, so they stay on the host.
    rows: Vec<Parameter>,
    offsets: Parameter,
    pager: Pager,
}

/// The gradients of one step. Experts that no position chose have none.
pub(crate) struct Gradients {
    pub rows: Tensor,
    pub offsets: Tensor,
    pub experts: Vec<(u32, Tensor)>,
    /// None for a tensor that the pass did not reach.
    pub trunk: Vec<Option<Tensor>>,
}

impl Pool {
    /// Shelves a new pool, the same on every machine.
    pub(crate) fn create(shape: &PoolShape, seed: Seed, shelf: Arc<dyn Shelf>) -> Result<PoolState> {
        let Seed { sites, width, deviations: [first, second], trunk, context } = seed;
        let (pager, state) = (Pager::new(shelf, &Device::Cpu, 0), PoolState::new(shape, context));
        let (random, mut rows, cpu) = (&mut StdRng::seed_from_u64(0), Vec::new(), &Device::Cpu);
        for expert in &state.experts {
            let weights = [
                normal(random, 2 * width * shape.hidden, first),
                normal(random, shape.hidden * width, second),
            ];
            pager.shelve(expert.id, &Tensor::new(weights.concat(), cpu)?)?;
            rows.push(Parameter::new(Tensor::new([normal(random, width, first), vec![1.0]].concat(), cpu)?)?);
        }
        let offsets = Parameter::new(Tensor::zeros((sites, width), DType::F32, cpu)?)?;
        let trunk = trunk.into_iter().map(Parameter::new).collect::<Result<_>>()?;
        Self { state, trunk, rows, offsets, pager }.flush()
    }

    pub(crate) fn open(
        state: PoolState,
        shelf: Arc<dyn Shelf>,
        device: &'static Device,
        cache_size: usize,
    ) -> Result<Self> {
        let PoolShape { resident, top, first_chunk, chunk, .. } = state.shape;
        if top == 0 || top > resident || resident > state.experts.len() || first_chunk == 0 || chunk == 0 {
            return Err(Error::Mismatch("its pool has an impossible shape".into()));
        }
        let pager = Pager::new(shelf, device, cache_size);
        let core = pager.require("core")?;
        let names = (0..).map(|index| format!("trunk-{index}")).take_while(|name| core.get(name).is_ok());
        let trunk = names.map(|name| Parameter::load(&name, &core, device)).collect::<Result<_>>()?;
        let row = |expert: &ExpertRecord| Parameter::load(&format!("row-{}", expert.id), &core, &Device::Cpu);
        let rows = state.experts.iter().map(row).collect::<Result<_>>()?;
        Ok(Self { state, trunk, rows, offsets: Parameter::load("offsets", &core, device)?, pager })
    }

    /// Writes whatever has changed to the shelf, and gives the state that goes with it.
    pub(crate) fn flush(&mut self) -> Result<PoolState> {
        let mut core = Tensors::default();
        self.offsets.save("offsets", &mut core)?;
        for (expert, row) in self.state.experts.iter().zip(&self.rows) {
            row.save(&format!("row-{}", expert.id), &mut core)?;
        }
        for (index, parameter) in self.trunk.iter().enumerate() {
            parameter.save(&format!("trunk-{index}"), &mut core)?;
        }
        self.pager.write("core", &core)?;
        self.pager.flush()?;
        Ok(self.state.clone())
    }

    fn sites_and_width(&self) -> Result<(usize, usize)> {
        Ok(self.offsets.weights.dims2()?)
    }

    pub(crate) fn set_device_cache_size(&mut self, bytes: usize) -> Result<()> {
        let weight_count = 3 * self.sites_and_width()?.1 * self.state.shape.hidden;
        self.pager.device_cache_size = bytes / (DEVICE_BYTES_PER_WEIGHT * weight_count).max(1);
        Ok(())
    }

    pub(crate) fn tier(&self, id: u32) -> Tier {
        self.pager.tier(id)
    }

    fn admissions(&self) -> Vec<f32> {
        self.state.experts.iter().map(|expert| expert.admissions).collect()
    }

    /// The working set with which every text starts: the experts admitted most often.
    pub(crate) fn first_set(&self) -> WorkingSet {
        WorkingSet::best(&self.admissions(), &self.state.shape, 0)
    }

    /// A training set with room made for the newest expert, while its trial is young.
    pub(crate) fn with_guest(&self, mut set: WorkingSet) -> WorkingSet {
        if self.state.bytes < self.state.guest_until {
            set.make_room_for(self.state.experts.len() - 1);
        }
        set
    }

    /// Pages a working set in. With `learning`, the pass records gradients.
    pub(crate) fn begin(&mut self, set: &WorkingSet, learning: bool) -> Result<Pass> {
        let places = set.places();
        let slots = self
            .pager
            .admit(&places.iter().map(|place| self.state.experts[*place].id).collect::<Vec<_>>())?;
        let rows = Tensor::stack(&self.rows.iter().map(|row| &row.weights).collect::<Vec<_>>(), 0)?;
        let trunk = self.trunk.iter().map(|parameter| parameter.weights.clone()).collect();
        Pass::new(
            [rows.to_device(self.pager.device)?, self.offsets.weights.clone()],
            trunk,
            (slots, places),
            self.state.shape.top,
            learning,
        )
    }

    /// Pages in all of `sets`, for a pass that has one row for each and routes it within its own.
    pub(crate) fn begin_batch(&mut self, sets: &[&WorkingSet]) -> Result<Pass> {
        let (mut pass, expert_count) =
            (self.begin(&WorkingSet::merge(sets), false)?, self.state.experts.len());
        let mut mask = vec![f32::NEG_INFINITY; sets.len() * expert_count];
        for (row, set) in mask.chunks_mut(expert_count).zip(sets) {
            set.places().into_iter().for_each(|index| row[index] = 0.0);
        }
        pass.score_mask = Some(Tensor::from_vec(mask, (sets.len(), expert_count), self.pager.device)?);
        Ok(pass)
    }

    /// What a step minimises: `loss`, and the two that keep the whole pool in use.
    pub(crate) fn objective(&self, pass: &Pass, loss: &Tensor, optimiser: &Optimiser) -> Result<Tensor> {
        let mut shares = self.admissions();
        let total = shares.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        shares.iter_mut().for_each(|share| *share /= total);
        Ok((loss + pass.balance_loss(&shares, optimiser)?)?)
    }

    pub(crate) fn gradients(&self, pass: &Pass, objective: &Tensor) -> Result<Gradients> {
        let mut store = objective.backward()?;
        let trunk = pass.trunk.iter().map(|tensor| store.remove(tensor)).collect();
        let mut take = |tensor| {
            store.remove(tensor).ok_or_else(|| candle_core::Error::msg("the router got no gradient"))
        };
        let (rows, offsets) = (take(&pass.rows)?.to_device(&Device::Cpu)?, take(&pass.offsets)?);
        let mut gradients = Gradients { rows, offsets, experts: Vec::new(), trunk };
        for ((slot, place), addressed) in pass.slots.iter().zip(&pass.places).zip(pass.addressed()?) {
            let gradient = slot.take_gradient()?.filter(|_| addressed > 0);
            gradients.experts.extend(gradient.map(|gradient| (self.state.experts[*place].id, gradient)));
        }
        Ok(gradients)
    }

    pub(crate) fn step(&mut self, pass: Pass, gradients: Gradients, pace: &Pace) -> Result<()> {
        self.state.experts.iter_mut().for_each(|expert| expert.admissions *= ADMISSION_DECAY);
        for (place, addressed) in pass.places.iter().zip(pass.addressed()?) {
            let expert = &mut self.state.experts[*place];
            expert.admissions += (1.0 - ADMISSION_DECAY) / pass.places.len() as f32;
            expert.addressed += addressed;
            expert.last_addressed = if addressed > 0 { self.state.bytes } else { expert.last_addressed };
        }
        self.state.steps += 1;
        drop(pass);

        let Gradients { rows, offsets, experts, trunk } = gradients;
        let all = experts
            .iter()
            .map(|(_, gradient)| gradient)
            .chain([&rows, &offsets])
            .chain(trunk.iter().flatten());
        let step =
            pace.optimiser.step(pace.rate * (self.state.steps as f64 / pace.warm_up as f64).min(1.0), all)?;
        for (id, gradient) in experts {
            self.pager.step(id, &gradient, step)?;
        }
        self.offsets.step(&offsets, step)?;
        for (place, row) in self.rows.iter_mut().enumerate() {
            row.step(&rows.get(place)?, step)?;
        }
        for (parameter, gradient) in self.trunk.iter_mut().zip(trunk) {
            let step = step.for_trunk(pace.trunk_share, &parameter.weights);
            gradient.map_or(Ok(()), |gradient| parameter.step(&gradient, step))?;
        }
        Ok(())
    }
}
