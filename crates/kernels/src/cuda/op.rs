//! The bridge between launches and candle's autograd. An op is recorded first, which allocates its result, and then
//! launches the kernels that fill it.

use candle_core::backend::BackendDevice;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp3, DType, Error, Layout, Result, Shape, Tensor, Var, bail,
};

use super::launch::alloc_uninit;
use crate::threads::give_way;

/// An op on `N` tensors. candle sees three, of which the surplus repeat the last.
struct Op<const N: usize, Backward> {
    name: &'static str,
    shape: Shape,
    backward: Backward,
}

impl<const N: usize, Backward> CustomOp3 for Op<N, Backward>
where
    Backward: Fn(&[Tensor; N], &Tensor, &Tensor) -> Result<[Option<Tensor>; N]>,
{
    fn name(&self) -> &'static str {
        self.name
    }

    fn cpu_fwd(
        &self,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
        _: &CpuStorage,
        _: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        bail!("the GPU's {} was given tensors on the CPU", self.name)
    }

    fn cuda_fwd(
        &self,
        first: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
        _: &CudaStorage,
        _: &Layout,
    ) -> Result<(CudaStorage, Shape)> {
        // SAFETY: the host never reads it in place, and any bits are a valid `f32`.
        Ok((unsafe { first.device.alloc_uninit(&self.shape, DType::F32) }?, self.shape.clone()))
    }

    fn bwd(
        &self,
        first: &Tensor,
        second: &Tensor,
        third: &Tensor,
        y: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        give_way()?;
        let inputs = [first, second, third];
        let mut values: [Tensor; N] = std::array::from_fn(|index| inputs[index].clone());
        for value in &mut values {
            *value = to_operand(value)?;
        }
        let mut gradients = (self.backward)(&values, &to_operand(y)?, &to_operand(dy)?)?.into_iter();
        Ok(inputs.map(|input| gradients.next().flatten().filter(|_| input.track_op())).into())
    }
}

/// A tensor's values as kernels take them: contiguous `f32`, with no gradient.
pub(super) fn to_operand(tensor: &Tensor) -> Result<Tensor> {
    if tensor.dtype() != DType::F32 {
        bail!("kernels take f32 tensors, not {:?}", tensor.dtype());
    }
    tensor.detach().contiguous()
}

/// Allocates the result of an op on up to three tensors. `backward(inputs, y, dy)` returns their gradients, and may
/// return `None` for one that is not tracked.
pub(super) fn record_op<const N: usize>(
    name: &'static str,
    inputs: [&Tensor; N],
    shape: impl Into<Shape>,
    backward: impl Fn(&[Tensor; N], &Tensor, &Tensor) -> Result<[Option<Tensor>; N]> + Send + Sync + 'static,
) -> Result<Tensor> {
    const { assert!(N >= 1 && N <= 3) };
    give_way()?;
    if !inputs.iter().any(|input| input.track_op()) {
        return alloc_uninit(shape, DType::F32);
    }
    inputs[0].apply_op3(inputs[1.min(N - 1)], inputs[N - 1], Op { name, shape: shape.into(), backward })
}

/// As [`record_op`], for an op that has no backward pass.
pub(super) fn record_inference_op(name: &'static str, x: &Tensor, shape: impl Into<Shape>) -> Result<Tensor> {
    record_op(name, [x], shape, move |_, _, _| Err(Error::BackwardNotSupported { op: name }))
}

pub(crate) fn checkpoint(
    inputs: [&Tensor; 3],
    function: impl Fn([&Tensor; 3]) -> Result<Tensor> + Send + Sync + 'static,
) -> Result<Tensor> {
    // Both runs are tracked, because ops select their kernels by that.
    let evaluate = move |inputs: [&Tensor; 3]| -> Result<_> {
        let [first, second, third] = inputs.map(|input| Var::from_tensor(&input.detach()));
        let variables = [first?, second?, third?].map(Var::into_inner);
        Ok((function(variables.each_ref())?, variables))
    };
    let value = to_operand(&evaluate(inputs)?.0)?;
    let y = record_op("checkpoint", inputs, value.shape(), move |inputs, _, dy| {
        let (y, variables) = evaluate(inputs.each_ref())?;
        let mut gradients = (y * dy)?.backward()?;
        Ok(variables.map(|variable| gradients.remove(&variable)))
    })?;
    y.slice_set(&value, 0, 0)?;
    Ok(y)
}
