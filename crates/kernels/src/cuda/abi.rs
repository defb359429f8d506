//! What the kernels and their launches must agree on. `build.rs` compiles this file too, and generates `abi.cuh`
//! from it.

pub(crate) const WARP_SIZE: usize = 32;
pub(crate) const WARP_COUNT: usize = 8;
/// Threads in every block.
pub(crate) const BLOCK_SIZE: usize = WARP_SIZE * WARP_COUNT;

/// In place of a slot, for a position that asks for no expert.
pub(crate) const NO_SLOT: u32 = u32::MAX;

/// Rows and outputs in one block of a batch-invariant matmul.
pub(crate) const MATMUL_ROWS: usize = 8;
pub(crate) const MATMUL_OUTPUTS: usize = 32;
/// The same for the quantised matmul of many rows.
pub(crate) const PREFILL_ROWS: usize = 32;
pub(crate) const PREFILL_OUTPUTS: usize = 64;

/// Rows and columns in one block of an expert GEMM.
pub(crate) const GEMM_TILE: usize = 128;
/// The depth that one pipeline stage holds, and the number of stages.
pub(crate) const GEMM_DEPTH: usize = 64;
pub(crate) const GEMM_STAGES: usize = 3;
/// Two bf16 panels for each stage. Compute capability 8.6 allows a block 99 KiB.
pub(crate) const GEMM_SHARED_BYTES: usize = GEMM_STAGES * 2 * GEMM_TILE * GEMM_DEPTH * 2;

/// Positions in one attention tile.
pub(crate) const ATTENTION_TILE: usize = 16;
/// Columns of a head that one block computes. Heads are padded to a multiple of this.
pub(crate) const HEAD_SLICE: usize = 64;

/// Defines a kernel parameter whose fields are each an `int` in C++.
macro_rules! shared_struct {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub $field: usize,)*
        }

        impl $name {
            /// The names and values of the fields, in the order in which C++ declares them.
            pub(crate) const fn list_fields(self) -> [(&'static str, usize); [$(stringify!($field)),*].len()] {
                [$((stringify!($field), self.$field)),*]
            }
        }
    };
}

shared_struct! {
    /// The dimensions of one attention call.
    AttentionShape {
        row_count,
        /// The position of the first row.
        start,
        head_count,
        kv_head_count,
        head_size,
        /// `head_size`, rounded up to a multiple of `HEAD_SLICE`.
        padded_size,
        /// 1 or 0.
        causal,
        /// Positions that a query sees, counting its own; 0 for all.
        window,
    }
}
