//! The constants of the packed weight format. `build.rs` compiles this file too, and gives them to the CUDA kernels.

/// Outputs in a tile.
pub(crate) const TILE: usize = 64;
/// Inputs that share one Hadamard transform and one scale.
pub(crate) const GROUP: usize = 64;
/// The stored byte that stands for a weight of zero.
pub(crate) const ZERO_POINT: u8 = 128;

/// The magnitudes of the least-squares 16-level quantiser of a Gaussian, with the largest at 127.
pub(crate) const LEVELS: [u8; 8] = [6, 18, 31, 44, 58, 75, 96, 127];

/// The weight, plus `ZERO_POINT`, that each 4-bit code stands for: three bits of level and one of sign.
pub(crate) const CODEBOOK: [u8; 16] = {
    let (mut table, mut level) = ([0; 16], 0);
    while level < 8 {
        (table[level], table[level + 8]) = (ZERO_POINT + LEVELS[level], ZERO_POINT - LEVELS[level]);
        level += 1;
    }
    table
};

/// The size of a block's weights, and so the offset of its scales.
pub(crate) const fn get_weight_bytes(bits: usize) -> usize {
    TILE * GROUP * bits / 8
}

/// The size of a block. A quantised one ends with a bf16 scale for each output.
pub(crate) const fn get_block_bytes(bits: usize) -> usize {
    get_weight_bytes(bits) + if bits == 16 { 0 } else { 2 * TILE }
}
