//! What sets the families of models apart, beyond the sizes that their configs state.

use kernels::GatedActivation;

pub(super) struct Family {
    pub model_type: &'static str,
    pub activation: GatedActivation,
    /// What a config calls that activation.
    pub activation_name: &'static str,
    /// Each head's queries and keys are normalised before they are turned.
    pub normed_keys: bool,
    /// So are its values, without a gain.
    pub normed_values: bool,
    /// Attention scores are divided by the root of the head size.
    pub scaled_scores: bool,
    /// What a block adds to the stream is normalised first, and each layer ends by scaling the stream.
    pub normed_outputs: bool,
    /// A token's row is multiplied by the root of its length.
    pub scaled_embedding: bool,
    /// What `transformers` assumes for keys that a config leaves out, as JSON.
    pub defaults: &'static str,
}

const LLAMA: Family = Family {
    model_type: "llama",
    activation: GatedActivation::Silu,
    activation_name: "silu",
    normed_keys: false,
    normed_values: false,
    scaled_scores: true,
    normed_outputs: false,
    scaled_embedding: false,
    defaults: "{}",
};

const QWEN3: Family =
    Family { model_type: "qwen3", normed_keys: true, defaults: r#"{ "head_dim": 128 }"#, ..LLAMA };

const GEMMA4: Family = Family {
    model_type: "gemma4_text",
    activation: GatedActivation::GeluTanh,
    activation_name: "gelu_pytorch_tanh",
    normed_keys: true,
    normed_values: true,
    scaled_scores: false,
    normed_outputs: true,
    scaled_embedding: true,
    defaults: r#"{
        "head_dim": 256, "global_head_dim": 512, "sliding_window": 512, "tie_word_embeddings": true,
        "hidden_size_per_layer_input": 256, "bos_token_id": 2,
        "rope_parameters": {
            "full_attention": { "rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6 }
        }
    }"#,
};

pub(super) static FAMILIES: [Family; 3] = [LLAMA, QWEN3, GEMMA4];
