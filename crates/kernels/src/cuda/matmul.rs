//! Matmuls: cuBLAS for a matrix that is being trained, and the batch-invariant kernels of `matmul.cuh` for all others.

use std::ffi::c_void;

use candle_core::cuda::WrapErr;
use candle_core::cuda::cudarc::cublas::result::gemm_ex;
use candle_core::cuda::cudarc::cublas::sys::cublasComputeType_t::CUBLAS_COMPUTE_32F_FAST_16BF;
use candle_core::cuda::cudarc::cublas::sys::cublasGemmAlgo_t::CUBLAS_GEMM_DFALT;
use candle_core::cuda::cudarc::cublas::sys::cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
use candle_core::cuda::cudarc::cublas::sys::cudaDataType::CUDA_R_32F;
use candle_core::{DType, Result, Tensor};

use super::abi::{MATMUL_OUTPUTS, MATMUL_ROWS, PREFILL_OUTPUTS, PREFILL_ROWS, WARP_COUNT};
use super::device::get_runtime;
use super::elementwise::{broadcast_into, sum_rows};
use super::launch::{alloc_uninit, get_address, launch};
use super::op::{record_op, to_operand};
use crate::frozen::format::GROUP;
use crate::{Frozen, Precision, ProjectionInput};

/// Up to this many rows, a quantised matmul is bound by reading its weights and uses the decode kernels.
const MAX_DECODE_ROWS: usize = 2 * MATMUL_ROWS;

fn get_grid(row_count: usize, output_count: usize) -> [usize; 3] {
    [row_count.div_ceil(MATMUL_ROWS), output_count.div_ceil(MATMUL_OUTPUTS), 1]
}

/// `addend` is a residual in the shape of the result, or a bias vector.
pub(crate) fn linear(x: &Tensor, weights: &Tensor, addend: Option<&Tensor>) -> Result<Tensor> {
    let ((row_count, input_count), output_count) = (x.dims2()?, weights.dim(1)?);
    let (inputs, has_addend) = ([x, weights, addend.unwrap_or(x)], addend.is_some());
    let is_tracked = inputs.map(Tensor::track_op);
    let y = record_op("linear", inputs, (row_count, output_count), move |[x, weights, addend], _, dy| {
        let multiply =
            |left, right, like: &Tensor| gemm(left, right, alloc_uninit(like.shape(), DType::F32)?, 0.0);
        let reduce_gradient = || match addend.shape() == dy.shape() {
            true => Ok(dy.clone()),
            false => sum_rows(dy, output_count)?.reshape(addend.shape()),
        };
        Ok([
            is_tracked[0].then(|| multiply((dy, false), (weights, true), x)).transpose()?,
            is_tracked[1].then(|| multiply((x, true), (dy, false), weights)).transpose()?,
            (has_addend && is_tracked[2]).then(reduce_gradient).transpose()?,
        ])
    })?;
    let (x, weights, addend) = (to_operand(x)?, to_operand(weights)?, addend.map(to_operand).transpose()?);
    if is_tracked[1] {
        addend.map_or(Ok(()), |addend| broadcast_into(&addend, &y))?;
        return gemm((&x, false), (&weights, false), y, has_addend.into());
    }
    let (bias, residual) = if addend.as_ref().is_some_and(|addend| addend.rank() == 1) {
        (addend, None)
    } else {
        (None, addend)
    };
    launch!("matmul_f32", get_grid(row_count, output_count);
        x, weights, bias, residual, y, row_count, input_count, output_count)?;
    Ok(y)
}

/// Sets `output` to `beta * output` plus the product of two matrices, each transposed if so marked. Sums are `f32`,
/// of terms that cuBLAS may round to bf16.
fn gemm(left: (&Tensor, bool), right: (&Tensor, bool), output: Tensor, beta: f32) -> Result<Tensor> {
    let runtime = get_runtime()?;
    let cublas = runtime.device.as_cuda_device()?.cublas_handle();
    let describe_operand = |(matrix, transposed): (&Tensor, bool)| -> Result<_> {
        let operation = if transposed { CUBLAS_OP_T } else { CUBLAS_OP_N };
        Ok((operation, get_address(matrix)? as *const c_void, matrix.dim(1)? as i32))
    };
    // cuBLAS is column-major, so it is asked for the transposed product, with the operands swapped.
    let ((row_count, column_count), depth) = (output.dims2()?, left.0.dim(usize::from(!left.1))?);
    let (a, b, alpha) = (describe_operand(right)?, describe_operand(left)?, 1f32);
    runtime.stream.context().bind_to_thread().w()?;
    // SAFETY: the sizes and strides are those of the three tensors, which `get_address` found contiguous and which
    // outlive the call. They are freed on the stream that cuBLAS works on.
    unsafe {
        gemm_ex(
            *cublas.handle(),
            a.0,
            b.0,
            column_count as i32,
            row_count as i32,
            depth as i32,
            (&raw const alpha).cast(),
            a.1,
            CUDA_R_32F,
            a.2,
            b.1,
            CUDA_R_32F,
            b.2,
            (&raw const beta).cast(),
            get_address(&output)? as *mut c_void,
            CUDA_R_32F,
            column_count as i32,
            CUBLAS_COMPUTE_32F_FAST_16BF,
            CUBLAS_GEMM_DFALT,
        )
    }
    .w()?;
    Ok(output)
}

/// A frozen matrix on the GPU, in the same packed bytes that the CPU uses.
pub(crate) struct PackedMatrix {
    bytes: Tensor,
    balance: Tensor,
    bias: Tensor,
    precision: Precision,
}

impl PackedMatrix {
    pub(crate) fn upload(bytes: &[u8], balance: &[f32], bias: &[f32], precision: Precision) -> Result<Self> {
        let device = &get_runtime()?.device;
        let (balance, bias) = (Tensor::new(balance, device)?, Tensor::new(bias, device)?);
        Ok(Self { bytes: Tensor::from_slice(bytes, bytes.len(), device)?, balance, bias, precision })
    }

    /// `matrix` is the one that this was uploaded from.
    pub(crate) fn project(
        &self,
        matrix: &Frozen,
        input: ProjectionInput,
        residual: Option<&Tensor>,
    ) -> Result<Tensor> {
        let Self { bytes, balance, bias, precision } = self;
        // Only the quantising kernel can apply a norm or an activation, and that has no backward pass.
        let evaluated =
            (*precision == Precision::Sixteen || input.is_tracked()).then(|| input.evaluate()).transpose()?;
        let (x, norm_weight, epsilon, (linear, cubic)) =
            match evaluated.as_ref().map_or(input, ProjectionInput::Plain) {
                ProjectionInput::Plain(x) => (x, None, 0.0, (0.0, 0.0)),
                ProjectionInput::Normalized { x, weight, epsilon } => {
                    (x, Some(to_operand(weight)?), epsilon, (0.0, 0.0))
                }
                ProjectionInput::Gated(x, activation) => (x, None, 0.0, activation.get_coefficients()),
            };
        let (row_count, (output_count, input_count)) = (x.dim(0)?, matrix.shape());
        let (matrix, x_is_tracked, has_residual) = (matrix.clone(), x.track_op(), residual.is_some());
        let y =
            record_op("frozen", [x, residual.unwrap_or(x)], (row_count, output_count), move |_, _, dy| {
                let dx = x_is_tracked.then(|| matrix.transposed().forward(dy)).transpose()?;
                Ok([dx, has_residual.then(|| dy.clone())])
            })?;
        let (x, residual) = (to_operand(x)?, residual.map(to_operand).transpose()?);

        let (kernel, block_rows, block_outputs) = match (precision, row_count <= MAX_DECODE_ROWS) {
            (Precision::Four, true) => ("matmul_q4_decode", MATMUL_ROWS, MATMUL_OUTPUTS),
            (Precision::Eight, true) => ("matmul_q8_decode", MATMUL_ROWS, MATMUL_OUTPUTS),
            (Precision::Four, false) => ("matmul_q4_prefill", PREFILL_ROWS, PREFILL_OUTPUTS),
            (Precision::Eight, false) => ("matmul_q8_prefill", PREFILL_ROWS, PREFILL_OUTPUTS),
            (Precision::Sixteen, _) => {
                launch!("matmul_bf16", get_grid(row_count, output_count);
                    x, bytes, bias, residual, y, row_count, input_count, output_count)?;
                return Ok(y);
            }
        };
        let (group_count, padded_rows) =
            (input_count.div_ceil(GROUP), row_count.next_multiple_of(block_rows));
        let codes = alloc_uninit((group_count, padded_rows, GROUP), DType::U8)?;
        let scales = alloc_uninit((group_count, padded_rows), DType::F32)?;
        launch!("quantize_rows", [padded_rows, group_count.div_ceil(WARP_COUNT), 1];
            x, norm_weight, epsilon, linear, cubic, balance, codes, scales,
            row_count, input_count, *precision == Precision::Four)?;
        launch!(kernel, [padded_rows / block_rows, output_count.div_ceil(block_outputs), 1];
            codes, scales, bytes, bias, residual, y, row_count, group_count, output_count)?;
        Ok(y)
    }
}
