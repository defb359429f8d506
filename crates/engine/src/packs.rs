//! Packed matrices on disk, a file each, so that a model is quantised once and later only mapped.

use std::path::Path;

use kernels::{Frozen, Precision};

use crate::checkpoint::Checkpoint;
use crate::{Result, sealed};

/// Raised with any change to the packing, or to the text that it is calibrated on.
const FORMAT: u32 = 1;

/// One or more of a checkpoint's matrices that share their input, and so are multiplied as one.
pub(crate) struct Fused {
    /// Each matrix's name, without `.weight`, and its outputs.
    pub parts: Vec<(String, usize)>,
    pub inputs: usize,
}

impl Fused {
    pub(crate) fn new<const N: usize>(prefix: &str, parts: [(&str, usize); N], inputs: usize) -> Self {
        Self { parts: parts.map(|(name, outputs)| (format!("{prefix}{name}"), outputs)).into(), inputs }
    }

    pub(crate) fn pack(
        &self,
        from: &Checkpoint,
        precision: Precision,
        input_sizes: Option<&[f32]>,
    ) -> Result<Frozen> {
        Ok(Frozen::pack(&from.stacked(&self.parts, self.inputs)?, self.inputs, precision, input_sizes))
    }

    /// Maps the packed matrix from `cache`, where `pack` first puts it if need be.
    pub(crate) fn load(
        &self,
        cache: &Path,
        precision: Precision,
        pack: impl FnOnce() -> Result<Frozen>,
    ) -> Result<Frozen> {
        let path = cache.join(format!("{precision:?}-{FORMAT}").to_lowercase()).join(&self.parts[0].0);
        let shape = (self.parts.iter().map(|(_, outputs)| outputs).sum(), self.inputs);
        let map = || Frozen::from_bytes(sealed::read(&path)?, shape, precision).ok();
        if let Some(matrix) = map() {
            return Ok(matrix);
        }
        let packed = pack()?;
        sealed::write(&path, packed.bytes())?;
        Ok(map().unwrap_or(packed))
    }
}
