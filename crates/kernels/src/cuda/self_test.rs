//! Checks every kernel against the CPU. The driver compiles the kernels anew for each GPU, so a GPU is used only once
//! the two agree.
//!
//! Sizes are odd, and span more than one block, so that each kernel's edges are covered. Inputs are the same on
//! every run.

use std::sync::Arc;

use candle_core::{Device, Error, Result, Tensor, Var};
use rand::prelude::*;

use super::launch::list_unlaunched_kernels;
use crate::*;

// The largest error allowed in any one value, as a share of the largest expected magnitude.
/// The same `f32` arithmetic in another order.
const F32: f32 = 2e-5;
/// The same integer arithmetic, in which an input that lies between two codes may be rounded the other way.
const INT8: f32 = 3e-3;
/// Operands that are rounded to f16.
const F16: f32 = 3e-3;
/// Operands that are rounded to bf16, up to four times on the way to a gradient.
const BF16: f32 = 2e-2;

/// Generates the gradient of each checked output.
const GRADIENT_SEED: u64 = 99;

struct SelfTest<'a> {
    gpu: &'a Device,
    failures: Vec<String>,
}

/// Describes each check that failed.
pub(super) fn run_self_test(gpu: &Device) -> Result<Vec<String>> {
    let mut test = SelfTest { gpu, failures: Vec::new() };
    test.check_row_ops()?;
    test.check_losses()?;
    test.check_linear()?;
    test.check_frozen()?;
    test.check_attention()?;
    test.check_experts()?;
    test.check_optimiser()?;
    test.check_graph()?;
    test.failures.extend(list_unlaunched_kernels().iter().map(|kernel| format!("{kernel} was not checked")));
    Ok(test.failures)
}

/// Uniform in (-1, 1).
fn generate_values(seed: u64, count: usize) -> Vec<f32> {
    let mut generator = StdRng::seed_from_u64(seed);
    (0..count).map(|_| generator.random_range(-1.0..1.0)).collect()
}

fn generate_tensor(seed: u64, shape: &[usize], device: &Device) -> Result<Tensor> {
    Tensor::from_vec(generate_values(seed, shape.iter().product()), shape, device)
}

/// The result of `function` on inputs of these shapes, and then the gradient of each input.
fn differentiate(
    device: &Device,
    shapes: &[&[usize]],
    function: impl FnOnce(&[Tensor]) -> Result<Tensor>,
) -> Result<Vec<Tensor>> {
    let create_input = |(seed, shape): (u64, &&[usize])| {
        Ok(Var::from_tensor(&generate_tensor(seed, shape, device)?)?.into_inner())
    };
    let inputs = (0..).zip(shapes).map(create_input).collect::<Result<Vec<_>>>()?;
    let y = function(&inputs)?;
    let mut gradients = (&y * generate_tensor(GRADIENT_SEED, y.dims(), device)?)?.backward()?;
    let gradients =
        inputs.iter().map(|input| gradients.remove(input).ok_or_else(|| Error::msg("a gradient is missing")));
    [Ok(y)].into_iter().chain(gradients).collect()
}

fn to_floats(tensor: &Tensor) -> Result<Vec<f32>> {
    tensor.to_device(&Device::Cpu)?.to_dtype(candle_core::DType::F32)?.flatten_all()?.to_vec1()
}

impl SelfTest<'_> {
    fn compare(&mut self, name: &str, tolerance: f32, actual: &[Tensor], expected: &[Tensor]) -> Result<()> {
        // `total_cmp` ranks NaN above every number.
        let find_max = |values: &mut dyn Iterator<Item = f32>| {
            values.map(f32::abs).max_by(f32::total_cmp).unwrap_or(0.0)
        };
        for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
            let (actual, expected) = (to_floats(actual)?, to_floats(expected)?);
            let error = find_max(&mut actual.iter().zip(&expected).map(|(a, b)| a - b));
            let magnitude = find_max(&mut expected.iter().copied());
            if error.is_nan() || error > tolerance * magnitude || actual.len() != expected.len() {
                self.failures.push(format!(
                    "{name}, output {index}: error {:.1e}, tolerance {tolerance:e}",
                    error / magnitude
                ));
            }
        }
        Ok(())
    }

    fn check(
        &mut self,
        name: &str,
        tolerance: f32,
        compute: impl Fn(&Device) -> Result<Vec<Tensor>>,
    ) -> Result<()> {
        self.compare(name, tolerance, &compute(self.gpu)?, &compute(&Device::Cpu)?)
    }

    fn check_with_gradients(
        &mut self,
        name: &str,
        tolerance: f32,
        shapes: &[&[usize]],
        function: impl Fn(&[Tensor]) -> Result<Tensor>,
    ) -> Result<()> {
        self.check(name, tolerance, |device| differentiate(device, shapes, &function))
    }

    fn check_row_ops(&mut self) -> Result<()> {
        let (matrix, vector): (&[usize], &[usize]) = (&[19, 300], &[300]);
        self.check_with_gradients("add", F32, &[matrix, matrix], |x| add(&x[0], &x[1]))?;
        self.check_with_gradients("sigmoid", F32, &[matrix], |x| sigmoid(&(&x[0] * 6.0)?))?;
        for activation in [GatedActivation::Silu, GatedActivation::GeluTanh] {
            self.check_with_gradients("gated_activation", F32, &[matrix], |x| {
                activation.apply(&(&x[0] * 4.0)?)
            })?;
        }
        self.check_with_gradients("select_rows", 0.0, &[matrix, matrix], |x| {
            choose_rows(
                &Tensor::from_iter((0..19).map(|row| u8::from(row % 3 == 0)), x[0].device())?,
                &x[0],
                &x[1],
            )
        })?;
        self.check_with_gradients("rms_norm", F32, &[matrix, vector], |x| rms_norm(&x[0], &x[1], 1e-5))?;
        self.check_with_gradients("rms_norm_heads", F32, &[matrix], |x| {
            rms_norm_heads(&x[0], 60, &generate_tensor(1, &[180], x[0].device())?, 1e-5)
        })?;
        self.check_with_gradients("root_mean_square", F32, &[matrix], |x| root_mean_square(&x[0], 1e-5))?;
        self.check("layer_norm, gelu and scale_rows", F32, |device| {
            let (x, weight) = (generate_tensor(0, matrix, device)?, generate_tensor(1, vector, device)?);
            let normed = layer_norm(&x, &weight, &generate_tensor(2, vector, device)?, 1e-5)?;
            copy_all_to_host(&[
                gelu(&normed)?,
                normed,
                scale_rows(&x, &generate_tensor(3, &[19, 1], device)?)?,
            ])
        })
    }

    fn check_losses(&mut self) -> Result<()> {
        let tokens: Vec<u32> = (0..19).map(|row| row * 47 % 300).collect();
        self.check_with_gradients("cross_entropy", F32, &[&[19, 300]], |x| {
            cross_entropy(&(&x[0] * 4.0)?, &tokens)
        })?;
        let matrix = Frozen::pack(&generate_values(1, 300 * 24), 24, Precision::Sixteen, None);
        let head = OutputLayer { matrix, cap: Some(3.0) };
        self.check_with_gradients("head_losses", F32, &[&[19, 24]], |x| {
            head_losses(&x[0], &head, Target::Teacher(&generate_tensor(2, &[19, 24], x[0].device())?))
        })?;
        self.check_with_gradients("balance_loss", F32, &[&[19, 45]], |x| {
            let router = Router::new(generate_tensor(1, &[45], x[0].device())?, (5..45).collect(), 3)?;
            let (loads, row_weights) = (generate_values(2, 40), [0.05; 19]);
            BalanceLoss { router: Some(&router), loads: &loads, row_weights: &row_weights, z_weight: 0.1 }
                .forward(&x[0])
        })?;
        let ponder = PonderLoss {
            step_count: 6,
            min_prior: 0.2,
            max_prior: 0.8,
            halted_share: 0.5,
            prior_weight: 0.1,
        };
        self.check_with_gradients("ponder_loss", F32, &[&[4, 300], &[4, 300]], |x| {
            let (losses, objectives) = ponder.forward(&(&x[0] + 1.0)?, &x[1].affine(0.3, 0.4)?)?;
            objectives + losses
        })?;
        self.check("update_halting", F32, |device| {
            let update =
                |old, seed| HaltingState::update(old, &generate_tensor(seed, &[300], device)?.abs()?, 0.3);
            let first = update(None, 0)?;
            let HaltingState { remaining, active, step_counts } = update(Some(&first), 1)?;
            Ok(vec![remaining, active, step_counts])
        })
    }

    fn check_linear(&mut self) -> Result<()> {
        for addend in [&[19, 70][..], &[70]] {
            let shapes = [&[19, 300], &[300, 70], addend];
            self.check_with_gradients("cuBLAS", BF16, &shapes, |x| linear_add(&x[0], &x[1], &x[2]))?;
            self.check("matmul_f32", F32, |device| {
                let [x, weights, addend] =
                    shapes.map(|shape| generate_tensor(shape[0] as u64, shape, device));
                Ok(vec![linear_add(&x?, &weights?, &addend?)?])
            })?;
        }
        Ok(())
    }

    fn check_frozen(&mut self) -> Result<()> {
        // More groups than the warps of a block keep in flight.
        let (input_count, output_count) = (2200, 70);
        let input_sizes: Vec<f32> = generate_values(1, input_count).iter().map(|value| value + 1.5).collect();
        for (precision, tolerance) in
            [(Precision::Four, INT8), (Precision::Eight, INT8), (Precision::Sixteen, F32)]
        {
            let matrix = Frozen::pack(
                &generate_values(2, input_count * output_count),
                input_count,
                precision,
                Some(&input_sizes),
            )
            .with_bias(&generate_values(3, output_count))?;
            let name = format!("matmul at {} bits", precision as usize);
            let shapes: [&[usize]; 2] = [&[40, input_count], &[40, output_count]];
            let actual = differentiate(self.gpu, &shapes, |x| {
                matrix.project(ProjectionInput::Plain(&x[0]), Some(&x[1]))
            })?;
            // The inputs and the output's gradient are those that `differentiate` generates.
            let multiply = |matrix: &Frozen, seed| {
                let x = generate_values(seed, 40 * matrix.shape().1);
                Tensor::from_vec(matrix.multiply_portably(&x), (40, matrix.shape().0), &Device::Cpu)
            };
            let y = (multiply(&matrix, 0)? + generate_tensor(1, shapes[1], &Device::Cpu)?)?;
            self.compare(&name, tolerance, &actual, &[y, multiply(matrix.transposed(), GRADIENT_SEED)?])?;

            // A few rows with their input fused must equal the same rows among many, with it applied first.
            let (wide, weight) = (
                generate_tensor(4, &[40, 2 * input_count], self.gpu)?,
                generate_tensor(5, &[input_count], self.gpu)?,
            );
            let project = |row_count, fuses: bool| -> Result<Vec<Tensor>> {
                let wide = wide.narrow(0, 0, row_count)?;
                let x = wide.narrow(1, 0, input_count)?;
                let inputs = [
                    ProjectionInput::Normalized { x: &x, weight: &weight, epsilon: 1e-5 },
                    ProjectionInput::Gated(&wide, GatedActivation::GeluTanh),
                ];
                let project = |input| {
                    if fuses { matrix.project(input, None) } else { matrix.forward(&input.evaluate()?) }
                };
                inputs.into_iter().map(|input| project(input)?.narrow(0, 0, 11)).collect()
            };
            self.compare(
                &format!("batch invariance of {name}"),
                0.0,
                &project(11, true)?,
                &project(40, false)?,
            )?;
        }
        Ok(())
    }

    fn check_attention(&mut self) -> Result<()> {
        for (head_size, causal, window) in [(64, true, None), (80, true, Some(50)), (32, false, None)] {
            let rotary = causal.then(|| Arc::new(Rotary::new(&generate_values(1, head_size / 2), 150)));
            let attention = Attention { heads: 4, kv_heads: 2, head_size, rotary, causal, window };
            let shape = [150, 8 * head_size];
            self.check_with_gradients("attention_bf16", BF16, &[&shape], |x| {
                attention.forward(&(&x[0] * 2.0)?)
            })?;
            self.check("attention_f16", F16, |device| {
                let (qkv, mut cache) = ((generate_tensor(0, &shape, device)? * 2.0)?, KvCache::default());
                attention.remember(&qkv.narrow(0, 0, 7)?, &mut cache)?;
                Ok(vec![attention.forward_cached(&qkv.narrow(0, 7, 143)?, &mut cache)?])
            })?;
        }
        Ok(())
    }

    fn check_experts(&mut self) -> Result<()> {
        let route = |scores: &Tensor, scales: &Tensor, residents: Vec<u32>| {
            let active =
                Tensor::from_iter((0..scores.dim(0)?).map(|row| u8::from(row != 4)), scores.device())?;
            Router::new(scales.clone(), residents, 2)?.choose(scores, Some(&active))
        };
        self.check_with_gradients("route", F32, &[&[19, 45], &[45]], |x| {
            Ok(route(&x[0], &x[1], (5..45).rev().collect())?.shares)
        })?;
        // The second has rows that are not aligned to 16 bytes.
        for (row_count, width, hidden_size) in [(210, 200, 136), (9, 21, 7)] {
            self.check("mixture", BF16, |device| {
                let create_slot = |seed| {
                    Slot::fill(
                        None,
                        &(generate_tensor(seed, &[3 * width * hidden_size], &Device::Cpu)? * 0.2)?,
                        device,
                    )
                };
                let slots = (10..13).map(create_slot).collect::<Result<Vec<_>>>()?;
                let shapes: [&[usize]; 3] = [&[row_count, width], &[row_count, 3], &[row_count, width]];
                let mut results = differentiate(device, &shapes, |x| {
                    let scales = generate_tensor(2, &[3], device)?;
                    mixture(&x[0], &route(&x[1], &(scales + 2.0)?, vec![0, 1, 2])?, &slots, Some(&x[2]))
                })?;
                for slot in &slots {
                    results
                        .push(slot.take_gradient()?.ok_or_else(|| Error::msg("an expert has no gradient"))?);
                }
                Ok(results)
            })?;
        }
        Ok(())
    }

    fn check_optimiser(&mut self) -> Result<()> {
        let config = AdamW { rate: 0.1, betas: [0.9, 0.95], epsilon: 1e-8, decay: 0.1, clip: 0.5, step: 3 };
        self.check("adamw and sum_squares", F32, |device| {
            let [weights, first, second, gradient] =
                [0, 1, 2, 3].map(|seed| generate_tensor(seed, &[9000], device));
            let (weights, [first, second]) = adamw(&weights?, &[first?, second?.sqr()?], &gradient?, config)?;
            Ok(vec![Tensor::new(squared_norm([&weights, &first])?, &Device::Cpu)?, weights, first, second])
        })
    }

    fn check_graph(&mut self) -> Result<()> {
        let rotary = Some(Arc::new(Rotary::new(&generate_values(1, 16), 8)));
        let attention =
            Attention { heads: 1, kv_heads: 1, head_size: 32, rotary, causal: true, window: None };
        let (qkv, mut graph, mut caches) =
            (generate_tensor(0, &[8, 96], self.gpu)?, DecodeGraph::default(), KvCache::for_layers(1));
        let mut replayed = Vec::new();
        for row in qkv.chunk(8, 0)? {
            replayed.extend(graph.run(&row, &mut caches, |row, caches| {
                attention.forward_cached(row, &mut caches[0]).map(|y| vec![y])
            })?);
        }
        self.compare(
            "CUDA graph",
            0.0,
            &replayed,
            &attention.forward_cached(&qkv, &mut KvCache::default())?.chunk(8, 0)?,
        )
    }
}
