//! The router's choice among the resident experts, and the share that each chosen one gets.

use candle_core::{DType, Device, Result, Tensor, bail};

use crate::hardware::dispatch_cuda;
use crate::math::softmax;
use crate::op::{binary, row, values};

/// In place of a slot, for a position that asks for no expert.
pub const NO_CHOICE: u32 = u32::MAX;

/// Both are `[rows, top]`, best first.
pub struct Routing {
    pub shares: Tensor,
    /// Slots, as `u32`.
    pub choices: Tensor,
}

pub struct Router {
    scales: Tensor,
    places: Tensor,
    top: usize,
}

/// Refuses marks that are not a `u8` for each row.
pub(crate) fn check_marks(marks: &Tensor, rows: usize) -> Result<()> {
    if (marks.dims(), marks.dtype()) != (&[rows], DType::U8) {
        bail!("{:?} of {:?} do not mark {rows} rows", marks.shape(), marks.dtype());
    }
    Ok(())
}

impl Router {
    /// `scales` has one for each expert of the pool, and `places` says which of them is in each slot.
    pub fn new(scales: Tensor, places: Vec<u32>, top: usize) -> Result<Self> {
        let experts = scales.dims1()?;
        if !(1..=places.len()).contains(&top) || places.iter().any(|place| *place as usize >= experts) {
            bail!("the best {top} of {places:?} cannot be chosen from {experts} experts");
        }
        Ok(Self { places: Tensor::new(places, scales.device())?, scales, top })
    }

    pub(crate) fn count_experts(&self) -> usize {
        self.scales.elem_count()
    }

    pub(crate) fn places(&self) -> &Tensor {
        &self.places
    }

    /// From scores over the whole pool: each row's best residents, and the softmax of their scores times their
    /// scales. Rows that `going` marks with zero choose none.
    pub fn choose(&self, scores: &Tensor, going: Option<&Tensor>) -> Result<Routing> {
        let ((rows, experts), top) = (scores.dims2()?, self.top);
        going.map_or(Ok(()), |going| check_marks(going, rows))?;
        if experts != self.scales.elem_count() {
            bail!("{experts} scores do not fit a pool of {}", self.scales.elem_count());
        }
        dispatch_cuda!(scores, crate::cuda::mixture::route(scores, &self.scales, &self.places, top, going));
        let (places, going) = (self.places.to_vec1::<u32>()?, going.map(Tensor::to_vec1::<u8>).transpose()?);
        let (all, scales) = (values(scores)?, values(&self.scales)?);

        let (mut choices, mut shares) = (vec![NO_CHOICE; rows * top], vec![0.0; rows * top]);
        // For each row that chose: its index, and its experts' places and chances.
        let mut chosen = Vec::new();
        for index in (0..rows).filter(|index| going.as_ref().is_none_or(|going| going[*index] != 0)) {
            let score = |slot: &u32| row(&all, experts, index)[places[*slot as usize] as usize];
            let mut best: Vec<u32> = (0..places.len() as u32).collect();
            best.sort_by(|a, b| score(b).total_cmp(&score(a)));
            best.truncate(top);
            let mut chances: Vec<f32> = best.iter().map(score).collect();
            softmax(&mut chances);
            choices[index * top..][..top].copy_from_slice(&best);
            let picks: Vec<_> =
                best.iter().map(|slot| places[*slot as usize] as usize).zip(chances).collect();
            for (share, (place, chance)) in shares[index * top..].iter_mut().zip(&picks) {
                *share = chance * scales[*place];
            }
            chosen.push((index, picks));
        }
        let shares =
            binary("route", [scores, &self.scales], (shares, (rows, top)), move |_, scales, dshares| {
                let (mut dscores, mut dscales) = (vec![0.0; rows * experts], vec![0.0; experts]);
                for (index, picks) in &chosen {
                    let picks = picks.iter().zip(row(dshares, top, *index));
                    let mean: f32 =
                        picks.clone().map(|((place, chance), dshare)| chance * dshare * scales[*place]).sum();
                    for ((place, chance), dshare) in picks {
                        dscores[index * experts + place] = chance * (dshare * scales[*place] - mean);
                        dscales[*place] += chance * dshare;
                    }
                }
                Ok([dscores, dscales])
            })?;
        Ok(Routing { shares, choices: Tensor::from_vec(choices, (rows, top), &Device::Cpu)? })
    }
}
