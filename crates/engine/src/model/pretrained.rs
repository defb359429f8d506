//! The pool on a pretrained trunk: it adds to the residual stream before some of the top layers.

use candle_core::Tensor;
use kernels::{KvCache, rms_norm, root_mean_square};

use super::Excerpt;
use crate::adapter::{Adapter, top_layers};
use crate::pool::{Pass, Seed};
use crate::trunk::{Caches, Decoder};
use crate::{PoolShape, Result, sealed};

const EPSILON: f32 = 1e-6;

pub(super) struct Sited<'a> {
    pub decoder: &'a Decoder,
    adapter: &'a Adapter,
    /// The layers before which the pool adds, lowest first.
    sites: Vec<usize>,
}

impl<'a> Sited<'a> {
    /// Spreads the sites evenly over the top `reach` of the layers.
    pub(super) fn new(decoder: &'a Decoder, shape: &PoolShape, adapter: &'a Adapter) -> Self {
        let depth = decoder.depth();
        let span = top_layers(depth, shape.reach);
        let count = shape.sites.clamp(1, span);
        Self { decoder, adapter, sites: (0..count).map(|site| depth - span + site * span / count).collect() }
    }

    /// Experts whose output is exactly zero, and whose hidden units start at about unit size.
    pub(super) fn seed(&self) -> Seed {
        let (width, context) = (self.decoder.width(), self.decoder.context_limit());
        Seed {
            sites: self.sites.len(),
            width,
            deviations: [1.0 / (width as f32).sqrt(), 0.0],
            trunk: Vec::new(),
            context,
        }
    }

    /// The layers below the pool, whose output only tuning can change.
    pub(super) fn lower(&self, tokens: &[u32], caches: &mut Caches) -> Result<Tensor> {
        self.run_lower(tokens, self.decoder.embed(tokens)?, caches)
    }

    /// As `lower`, from the embeddings of `tokens`.
    pub(super) fn run_lower(
        &self,
        tokens: &[u32],
        embeddings: Tensor,
        caches: &mut Caches,
    ) -> Result<Tensor> {
        self.decoder.run(tokens, embeddings, 0..self.sites[0], caches, self.adapter, |_, x| Ok(x))
    }

    /// The remaining layers, up to what the head reads. Without a pass, this is the untouched trunk, as tuned.
    pub(super) fn upper(
        &self,
        tokens: &[u32],
        lower: Tensor,
        caches: &mut Caches,
        mut pass: Option<&mut Pass>,
    ) -> Result<Tensor> {
        let x = self.decoder.run(
            tokens,
            lower,
            self.sites[0]..self.decoder.depth(),
            caches,
            self.adapter,
            |layer, x| {
                let (Some(pass), Ok(site)) = (pass.as_mut(), self.sites.binary_search(&layer)) else {
                    return Ok(x);
                };
                // The stream grows a hundredfold with depth; experts that serve every site work in units of it.
                let (normed, size) =
                    (rms_norm(&x, &self.decoder.unit_weight, EPSILON)?, root_mean_square(&x, EPSILON)?);
                pass.mix(site, &normed, &x, Some(&size), None)
            },
        )?;
        self.decoder.finish(&x)
    }

    /// The lower layers' output for an excerpt, computed once for an adapter.
    pub(super) fn lower_of(&self, excerpt: &Excerpt) -> Result<Tensor> {
        let compute = || self.lower(excerpt.inputs(), &mut Caches::Single(&mut self.empty_caches()));
        let adapter = self.adapter.below(self.sites[0]);
        if excerpt.built_in {
            return self.kept("lower", &adapter, excerpt, compute);
        }
        let fits = |(key, states): &(u128, Tensor)| {
            *key == adapter.key() && states.device().same_device(self.decoder.device())
        };
        let known = excerpt.lower.lock().clone().filter(fits);
        let states = known.map_or_else(compute, |(_, states)| Ok(states))?;
        *excerpt.lower.lock() = Some((adapter.key(), states.clone()));
        Ok(states)
    }

    /// What the untouched trunk gives the head.
    pub(super) fn untouched(&self, excerpt: &Excerpt) -> Result<Tensor> {
        let compute = || {
            self.upper(
                excerpt.inputs(),
                self.lower_of(excerpt)?,
                &mut Caches::Single(&mut self.empty_caches()),
                None,
            )
        };
        if excerpt.built_in { self.kept("untouched", self.adapter, excerpt, compute) } else { compute() }
    }

    fn empty_caches(&self) -> Vec<KvCache> {
        KvCache::for_layers(self.decoder.depth())
    }

    fn kept(
        &self,
        kind: &str,
        adapter: &Adapter,
        excerpt: &Excerpt,
        compute: impl FnOnce() -> Result<Tensor>,
    ) -> Result<Tensor> {
        let Some(folder) = adapter.states_folder(&self.decoder.states_folder) else { return compute() };
        let key = blake3::hash(bytemuck::cast_slice(excerpt.inputs())).to_hex();
        let path = folder.join(format!("{kind}-{}-{}", self.sites[0], &key[..32]));
        if let Some(bytes) = sealed::read(&path) {
            let values = bytemuck::pod_collect_to_vec::<_, f32>(&bytes);
            return Ok(Tensor::from_vec(values, (excerpt.inputs().len(), ()), self.decoder.device())?);
        }
        let states = compute()?;
        sealed::write(&path, bytemuck::cast_slice(&states.flatten_all()?.to_vec1::<f32>()?))?;
        Ok(states)
    }
}
