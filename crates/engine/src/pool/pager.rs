//! Moves experts between three tiers: the shelf, a least-recently-used cache, and the resident slots, which
//! are on the device that computes. On a GPU, the most recently used part of the cache keeps its slots.
//!
//! Where an expert happens to be changes the cost of a pass and never its result.

use std::sync::Arc;

use candle_core::{Device, Tensor};
use kernels::Slot;
use serde::Serialize;

use crate::optimiser::{Moments, Step, Tensors};
use crate::{Error, Result};

pub type ShelfError = Box<dyn std::error::Error + Send + Sync>;

/// Where a pool's objects are kept, by name. A write replaces the whole object, or fails and changes nothing.
pub trait Shelf: Send + Sync {
    /// `None` for a name that was never written.
    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, ShelfError>;
    fn write(&self, name: &str, bytes: &[u8]) -> Result<(), ShelfError>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ts_rs::TS)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Disk,
    Cached,
    Resident,
}

/// Where an expert's weights are. The host keeps its copy of a resident until a step outdates it, so that
/// leaving a slot costs nothing unless the expert has learned there.
enum Weights {
    Cached(Tensor),
    Resident { slot: Arc<Slot>, copy: Option<Tensor> },
}

struct Page {
    id: u32,
    weights: Weights,
    /// Fetched for a step, and on the device from then until the expert leaves it. While they are here, the page
    /// differs from the shelf.
    moments: Option<Moments>,
}

impl Page {
    fn on_host(&self) -> Result<Tensor> {
        match &self.weights {
            Weights::Cached(weights) | Weights::Resident { copy: Some(weights), .. } => Ok(weights.clone()),
            Weights::Resident { slot, copy: None } => Ok(slot.weights()?),
        }
    }

    /// Takes a slot, a vacant one if there is any, unless it has one.
    fn occupy(&mut self, vacant: &mut Vec<Arc<Slot>>, device: &Device) -> Result<Arc<Slot>> {
        let (slot, copy) = match &self.weights {
            Weights::Resident { slot, .. } => return Ok(Arc::clone(slot)),
            Weights::Cached(weights) => (Slot::fill(vacant.pop(), weights, device)?, Some(weights.clone())),
        };
        self.weights = Weights::Resident { slot: Arc::clone(&slot), copy };
        Ok(slot)
    }

    /// Gives up its slot, once all that it learned there is on the host.
    fn vacate(&mut self) -> Result<Option<Arc<Slot>>> {
        let cached = Weights::Cached(self.on_host()?);
        self.moments = self.moments.as_ref().map(|moments| moments.on(&Device::Cpu)).transpose()?;
        Ok(match std::mem::replace(&mut self.weights, cached) {
            Weights::Resident { slot, .. } => Some(slot),
            Weights::Cached(_) => None,
        })
    }
}

pub(super) struct Pager {
    shelf: Arc<dyn Shelf>,
    pub device: &'static Device,
    /// Least recently used first.
    pages: Vec<Page>,
    resident_ids: Vec<u32>,
    /// How many other experts stay in host memory, and how many keep their slot on the device.
    cache_size: usize,
    pub device_cache_size: usize,
}

impl Pager {
    pub(super) fn new(shelf: Arc<dyn Shelf>, device: &'static Device, cache_size: usize) -> Self {
        Self { shelf, device, pages: Vec::new(), resident_ids: Vec::new(), cache_size, device_cache_size: 0 }
    }

    pub(super) fn tier(&self, id: u32) -> Tier {
        match self.pages.iter().find(|page| page.id == id).map(|page| &page.weights) {
            Some(Weights::Resident { .. }) if self.resident_ids.contains(&id) => Tier::Resident,
            Some(_) => Tier::Cached,
            None => Tier::Disk,
        }
    }

    /// Makes exactly these experts resident, and gives their slots in the same order. A resident that is still
    /// wanted keeps its slot, and each newcomer takes that of one that left.
    pub(super) fn admit(&mut self, ids: &[u32]) -> Result<Vec<Arc<Slot>>> {
        self.pages.sort_by_key(|page| ids.contains(&page.id));
        self.resident_ids = ids.to_vec();
        let non_resident_count = self.pages.partition_point(|page| !ids.contains(&page.id));
        let (host_count, mut vacant) =
            (non_resident_count.saturating_sub(self.device_cache_size), Vec::new());
        for page in &mut self.pages[..host_count] {
            vacant.extend(page.vacate()?);
        }
        for _ in self.cache_size..host_count {
            // Written before it is dropped, so that a failed write loses nothing.
            self.write_back(0)?;
            self.pages.remove(0);
        }
        let mut slots = Vec::new();
        for id in ids {
            let index = self.fetch(*id)?;
            slots.push(self.pages[index].occupy(&mut vacant, self.device)?);
        }
        Ok(slots)
    }

    pub(super) fn step(&mut self, id: u32, gradient: &Tensor, step: Step) -> Result<()> {
        let index = self.fetch(id)?;
        let moments = match self.pages[index].moments.clone() {
            Some(moments) => moments,
            None => match self.read(&format!("moments-{id}"))? {
                Some(stored) => Moments::load("weights", &stored)?,
                None => Moments::fresh(gradient)?,
            },
        };
        let Page { weights: Weights::Resident { slot, copy }, moments: stepped, .. } = &mut self.pages[index]
        else {
            unreachable!("slots are fixed from a forward pass to its step")
        };
        (*stepped, *copy) = (Some(moments.step_slot(slot, gradient, step)?), None);
        Ok(())
    }

    /// An expert's weights on the host, leaving it in the tier where it is.
    pub(super) fn peek(&self, id: u32) -> Result<Tensor> {
        match self.pages.iter().find(|page| page.id == id) {
            Some(page) => page.on_host(),
            None => self.require(&format!("expert-{id}"))?.get("weights"),
        }
    }

    pub(super) fn discard(&mut self, id: u32) {
        self.pages.retain(|page| page.id != id);
    }

    /// Writes every stepped expert to the shelf.
    pub(super) fn flush(&mut self) -> Result<()> {
        (0..self.pages.len()).try_for_each(|index| self.write_back(index))
    }

    pub(super) fn shelve(&self, id: u32, weights: &Tensor) -> Result<()> {
        let mut tensors = Tensors::default();
        tensors.put("weights".into(), weights);
        self.write(&format!("expert-{id}"), &tensors)
    }

    pub(super) fn require(&self, name: &str) -> Result<Tensors> {
        self.read(name)?.ok_or_else(|| Error::Mismatch(format!("it has no object {name}")))
    }

    pub(super) fn write(&self, name: &str, tensors: &Tensors) -> Result<()> {
        self.shelf.write(name, &tensors.to_bytes()?).map_err(Error::Shelf)
    }

    fn read(&self, name: &str) -> Result<Option<Tensors>> {
        self.shelf.read(name).map_err(Error::Shelf)?.map(|bytes| Tensors::from_bytes(&bytes)).transpose()
    }

    fn fetch(&mut self, id: u32) -> Result<usize> {
        if let Some(index) = self.pages.iter().position(|page| page.id == id) {
            return Ok(index);
        }
        let weights = Weights::Cached(self.peek(id)?);
        self.pages.push(Page { id, weights, moments: None });
        Ok(self.pages.len() - 1)
    }

    fn write_back(&mut self, index: usize) -> Result<()> {
        let page @ Page { id, moments: Some(moments), .. } = &self.pages[index] else { return Ok(()) };
        let mut tensors = Tensors::default();
        moments.save("weights", &mut tensors)?;
        self.write(&format!("moments-{id}"), &tensors)?;
        self.shelve(*id, &page.on_host()?)?;
        self.pages[index].moments = None;
        Ok(())
    }
}

#[cfg(test)]
mod tests;
