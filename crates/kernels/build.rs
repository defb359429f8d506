//! With the `cuda` feature, compiles `cuda/` to PTX, which the driver compiles for the GPU that it finds. The
//! constants that Rust and CUDA share are written to `abi.cuh` first.

#[path = "src/cuda/abi.rs"]
mod abi;
#[path = "src/frozen/format.rs"]
mod format;

use std::path::PathBuf;
use std::process::Command;

macro_rules! named {
    ($($module:ident::$name:ident),* $(,)?) => { [$((stringify!($name), $module::$name)),*] };
}

fn generate_header() -> String {
    let sizes = named![
        abi::WARP_SIZE,
        abi::WARP_COUNT,
        abi::BLOCK_SIZE,
        abi::MATMUL_ROWS,
        abi::MATMUL_OUTPUTS,
        abi::PREFILL_ROWS,
        abi::PREFILL_OUTPUTS,
        abi::GEMM_TILE,
        abi::GEMM_DEPTH,
        abi::GEMM_STAGES,
        abi::GEMM_SHARED_BYTES,
        abi::ATTENTION_TILE,
        abi::HEAD_SLICE,
        format::TILE,
        format::GROUP,
    ];
    let mut lines = vec!["#pragma once".to_owned()];
    lines.extend(sizes.map(|(name, value)| format!("constexpr int {name} = {value};")));
    lines.push(format!(
        "constexpr unsigned NO_SLOT = {}u, ZERO_POINT = {};",
        abi::NO_SLOT,
        format::ZERO_POINT
    ));

    lines.push("template <int BITS> struct PackedBlock;".to_owned());
    lines.extend([4, 8, 16].map(|bits| {
        let (weights, total) = (format::get_weight_bytes(bits), format::get_block_bytes(bits));
        let members = format!("static constexpr int WEIGHT_BYTES = {weights}, BYTES = {total};");
        format!("template <> struct PackedBlock<{bits}> {{ {members} }};")
    }));
    // The codebook as signed bytes, four to a word.
    let signed_weights = format::CODEBOOK.map(|weight| weight ^ format::ZERO_POINT);
    for (index, word) in signed_weights.as_chunks().0.iter().enumerate() {
        lines.push(format!("constexpr unsigned CODEBOOK_{index} = {:#x};", u32::from_le_bytes(*word)));
    }

    let fields = abi::AttentionShape::default().list_fields().map(|(name, _)| name);
    lines.push(format!("struct AttentionShape {{ int {}; }};\n", fields.join(", ")));
    lines.join("\n")
}

fn main() {
    println!("cargo::rerun-if-changed=cuda");
    if std::env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    let output_directory = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    std::fs::write(output_directory.join("abi.cuh"), generate_header()).expect("OUT_DIR is writable");
    let status = Command::new("nvcc")
        .args(["--ptx", "--gpu-architecture=compute_80", "--std=c++17", "cuda/all.cu", "-I"])
        .arg(&output_directory)
        .arg("-o")
        .arg(output_directory.join("kernels.ptx"))
        .status()
        .expect("the cuda feature needs the CUDA toolkit's nvcc on the PATH");
    assert!(status.success(), "nvcc could not compile the kernels");
}
