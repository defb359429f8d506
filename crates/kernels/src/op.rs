//! The bridge between kernels on slices and candle's tensors and autograd.

use std::ops::Deref;

use candle_core::{
    CpuStorage, CustomOp1, CustomOp2, Device, Layout, Result, Shape, Storage, StorageRef, Tensor, bail,
};
use parking_lot::Mutex;

use crate::hardware::dispatch_cuda;
use crate::output::{by_rows, by_stretches};
use crate::simd::dispatch;
use crate::threads::give_way;

/// A tensor's values, borrowed where they are contiguous.
pub(crate) enum Values<'a> {
    Borrowed(StorageRef<'a>, usize, usize),
    Copied(Vec<f32>),
}

pub(crate) fn values(tensor: &Tensor) -> Result<Values<'_>> {
    let (storage, layout) = tensor.storage_and_layout();
    if !matches!(*storage, Storage::Cpu(CpuStorage::F32(_))) {
        bail!("kernels take f32 tensors on the CPU, not {:?} on {:?}", tensor.dtype(), tensor.device());
    }
    match layout.contiguous_offsets() {
        Some((start, end)) => Ok(Values::Borrowed(storage, start, end)),
        None => Ok(Values::Copied(tensor.flatten_all()?.to_vec1()?)),
    }
}

impl Deref for Values<'_> {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        match self {
            Values::Borrowed(storage, start, end) => match &**storage {
                Storage::Cpu(CpuStorage::F32(all)) => &all[*start..*end],
                _ => unreachable!("`values` checked the storage"),
            },
            Values::Copied(values) => values,
        }
    }
}

#[inline(always)]
pub(crate) fn row(matrix: &[f32], width: usize, index: usize) -> &[f32] {
    &matrix[index * width..][..width]
}

/// A finished forward pass, handed to candle with the closure that reverses it. Kernels run before they are
/// recorded so that the closure can keep their intermediate results.
struct Recorded<Backward> {
    name: &'static str,
    result: Mutex<Vec<f32>>,
    shape: Shape,
    backward: Backward,
}

impl<Backward> Recorded<Backward> {
    fn new(name: &'static str, result: Vec<f32>, shape: impl Into<Shape>, backward: Backward) -> Self {
        Self { name, result: Mutex::new(result), shape: shape.into(), backward }
    }

    fn take(&self) -> Result<(CpuStorage, Shape)> {
        give_way()?;
        Ok((CpuStorage::F32(std::mem::take(&mut self.result.lock())), self.shape.clone()))
    }
}

fn gradient_of(input: &Tensor, gradient: Vec<f32>) -> Result<Option<Tensor>> {
    give_way()?;
    input.track_op().then(|| Tensor::from_vec(gradient, input.shape(), &Device::Cpu)).transpose()
}

impl<Backward: Fn(&[f32], &[f32]) -> Result<Vec<f32>>> CustomOp1 for Recorded<Backward> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        self.take()
    }

    fn bwd(&self, x: &Tensor, _: &Tensor, dy: &Tensor) -> Result<Option<Tensor>> {
        gradient_of(x, (self.backward)(&values(x)?, &values(dy)?)?)
    }
}

impl<Backward: Fn(&[f32], &[f32], &[f32]) -> Result<[Vec<f32>; 2]>> CustomOp2 for Recorded<Backward> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(&self, _: &CpuStorage, _: &Layout, _: &CpuStorage, _: &Layout) -> Result<(CpuStorage, Shape)> {
        self.take()
    }

    fn bwd(
        &self,
        a: &Tensor,
        b: &Tensor,
        _: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let [da, db] = (self.backward)(&values(a)?, &values(b)?, &values(dy)?)?;
        Ok((gradient_of(a, da)?, gradient_of(b, db)?))
    }
}

/// Records `result = op(x)`; `backward(x, dy)` gives `dx`.
pub(crate) fn unary(
    name: &'static str,
    x: &Tensor,
    (result, shape): (Vec<f32>, impl Into<Shape>),
    backward: impl Fn(&[f32], &[f32]) -> Result<Vec<f32>> + Send + Sync + 'static,
) -> Result<Tensor> {
    x.apply_op1(Recorded::new(name, result, shape, backward))
}

/// Records `result = op(a, b)`; `backward(a, b, dy)` gives `[da, db]`, which may be empty for a constant.
pub(crate) fn binary(
    name: &'static str,
    [a, b]: [&Tensor; 2],
    (result, shape): (Vec<f32>, impl Into<Shape>),
    backward: impl Fn(&[f32], &[f32], &[f32]) -> Result<[Vec<f32>; 2]> + Send + Sync + 'static,
) -> Result<Tensor> {
    a.apply_op2(b, Recorded::new(name, result, shape, backward))
}

/// Wraps the result of an op that has no backward. It refuses to cut a gradient off in silence.
pub(crate) fn inference_only(
    name: &'static str,
    x: &Tensor,
    result: (Vec<f32>, impl Into<Shape>),
) -> Result<Tensor> {
    unary(name, x, result, move |_, _| Err(candle_core::Error::BackwardNotSupported { op: name }))
}

/// `a + b`, on every core.
pub fn add(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    if a.shape() != b.shape() {
        bail!("cannot add {:?} to {:?}", b.shape(), a.shape());
    }
    dispatch_cuda!(a, crate::cuda::elementwise::add(a, b));
    let (left, right) = (values(a)?, values(b)?);
    let (left, right) = (&*left, &*right);
    let sum = by_stretches(left.len(), |range, sum| {
        dispatch!(for ((sum, a), b) in sum.iter_mut().zip(&left[range.clone()]).zip(&right[range.clone()]) {
            *sum = a + b;
        })
    });
    binary("add", [a, b], (sum, a.shape()), |_, _, dy| Ok([dy.to_vec(), dy.to_vec()]))
}

pub fn add_residual(y: Tensor, residual: Option<&Tensor>) -> Result<Tensor> {
    residual.map_or(Ok(y.clone()), |residual| add(residual, &y))
}

pub(crate) fn check_residual(residual: Option<&Tensor>, (row_count, width): (usize, usize)) -> Result<()> {
    match residual {
        Some(residual) if residual.dims() != [row_count, width] => {
            bail!("a residual of {:?} does not fit {row_count} rows of {width}", residual.shape())
        }
        _ => Ok(()),
    }
}

/// Each row of `x` times its own value in `factors`, which is `[rows, 1]`.
pub fn scale_rows(x: &Tensor, factors: &Tensor) -> Result<Tensor> {
    if factors.dims() != [x.dims2()?.0, 1] {
        bail!("{:?} does not hold a factor for each row of {:?}", factors.shape(), x.shape());
    }
    #[cfg(feature = "cuda")]
    if x.device().is_cuda() && !x.track_op() && !factors.track_op() {
        return crate::cuda::elementwise::scale_runs(x, factors, x.dim(1)?);
    }
    x.broadcast_mul(factors)
}

/// `function(inputs)`. A GPU keeps none of its intermediate results, and computes them again in the backward pass.
pub fn checkpoint(
    inputs: [&Tensor; 3],
    function: impl Fn([&Tensor; 3]) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    #[cfg(feature = "cuda")]
    if inputs[0].device().is_cuda() && inputs.iter().all(|input| input.track_op()) {
        return crate::cuda::op::checkpoint(inputs, function);
    }
    function(inputs)
}

/// The rows of `yes` that are `marked`, and the others of `no`.
pub fn choose_rows(marked: &Tensor, yes: &Tensor, no: &Tensor) -> Result<Tensor> {
    let (rows, width) = yes.dims2()?;
    crate::route::check_marks(marked, rows)?;
    if yes.shape() != no.shape() {
        bail!("cannot choose between {:?} and {:?}", yes.shape(), no.shape());
    }
    dispatch_cuda!(yes, crate::cuda::elementwise::select_rows(marked, yes, no));
    let marked = marked.to_vec1::<u8>()?;
    let choose = move |sides: [Option<&[f32]>; 2]| {
        by_rows(rows, width, |index, y| {
            if let Some(side) = sides[usize::from(marked[index] == 0)] {
                y.copy_from_slice(row(side, width, index));
            }
        })
    };
    let y = choose([Some(&values(yes)?), Some(&values(no)?)]);
    binary("choose_rows", [yes, no], (y, yes.shape()), move |_, _, dy| {
        Ok([choose([Some(dy), None]), choose([None, Some(dy)])])
    })
}
