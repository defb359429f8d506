//! The model's promises, on a tiny trunk with random weights. In the CUDA build,
//! `PERENNIAL_TEST_DEVICE=cuda` holds the GPU to them.

mod byte;
mod decoding;
#[cfg(feature = "cuda")]
mod devices;
mod families;
mod gradients;
mod growth;
mod learning;
mod loading;
pub(crate) mod recorded;
pub(crate) mod tiny;
mod to_gguf;
mod tuning;
