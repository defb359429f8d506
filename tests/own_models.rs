//! Models that the owner brings: a GGUF file, and one that thinks.

use std::fs;
use std::ops::ControlFlow::Continue;
use std::sync::{Arc, Mutex};

use assistant::chat::ChatEvent;
use assistant::{Assistant, Event};
use candle_core::quantized::GgmlDType;
use serde_json::Value;

use crate::support::to_gguf::Converted;
use crate::support::{Sandbox, files_under, flip_bit, models};

#[test]
fn a_gguf_file_answers_learns_and_is_known_by_its_content() {
    let sandbox = Sandbox::empty();
    let file = sandbox.path("My Model.GGUF");
    sandbox.refuses(&["init", "--model", "owner/missing.gguf"], &["no model file"]);
    let weights = models::miniature().join("model.safetensors");
    sandbox.refuses(&["init", "--model", weights.to_str().unwrap()], &["not a GGUF file", "name its folder"]);

    Converted::from_folder(models::miniature(), "smollm").unwrap().write(&file, GgmlDType::Q4_0).unwrap();
    assert_eq!(sandbox.json(&["init", "--model", "My Model.GGUF"])["model"], file.to_str().unwrap());
    assert_ne!(sandbox.json(&["--set", "chat.reply_tokens=8", "ask", "Hello"])["text"], "");
    sandbox.write_garden("notes", 0..4);
    assert_eq!(sandbox.json(&["learn", "notes"])["accepted"], true);

    flip_bit(&file);
    sandbox.refuses(&["score", "notes"], &["has changed"]);
}

/// The miniature model, with marks for thinking and a template that always opens a section.
fn with_thinking_model() -> Sandbox {
    let sandbox = Sandbox::empty();
    for file in files_under(models::miniature()) {
        sandbox.write(&format!("thinker/{}", file.file_name().unwrap().display()), fs::read(&file).unwrap());
    }
    let read = |name| fs::read_to_string(models::miniature().join(name)).unwrap();
    let tokenizer =
        read("tokenizer.json").replace("<repo_name>", "<think>").replace("<reponame>", "</think>");
    sandbox.write("thinker/tokenizer.json", tokenizer);
    let settings: Value = serde_json::from_str(&read("tokenizer_config.json")).unwrap();
    let opening = "{% if add_generation_prompt %}<think>\n{% endif %}";
    sandbox.write(
        "thinker/chat_template.jinja",
        [settings["chat_template"].as_str().unwrap(), opening].concat(),
    );
    sandbox.json(&["init", "--model", "thinker"]);
    sandbox
}

#[test]
fn thinking_is_streamed_and_stored_apart_and_goes_with_a_memory_that_it_saw() {
    let sandbox = with_thinking_model();
    let overrides = [
        ("models.folder", &*sandbox.environment[0].1),
        ("chat.reply_tokens", "8"),
        ("chat.thinking_tokens", "30"),
    ];
    let overrides = overrides.map(|(key, value)| (key.to_owned(), value.to_owned()));
    let assistant = Assistant::open(Some(sandbox.path("home")), &overrides).unwrap();
    let announced = Arc::new(Mutex::new(String::new()));
    let listener = announced.clone();
    assistant.subscribe(move |event| {
        if let Event::Chat(ChatEvent::Thinking { text, .. }) = event {
            listener.lock().unwrap().push_str(text);
        }
    });

    let pinned = assistant.add_memory("I keep bees.").unwrap().id;
    assistant.pin_memory(pinned, true).unwrap();
    let [chat, other] = [(); 2].map(|()| assistant.new_chat(false).unwrap().id);
    let mut streamed = String::new();
    let mut on_text = |piece: &str| {
        streamed.push_str(piece);
        Continue(())
    };
    let reply = assistant.send(&chat, "Write me a haiku.", &mut on_text).unwrap().reply;
    let thinking = reply.grounds.thinking;
    assert!(!reply.text.is_empty() && thinking.len() > reply.text.len(), "{thinking:?} {:?}", reply.text);
    assert_eq!((&streamed, &*announced.lock().unwrap()), (&reply.text, &thinking));

    assistant.delete_chat(&other).unwrap();
    assert_eq!(assistant.conversation(&chat).unwrap().messages[1].grounds.thinking, thinking);
    assistant.delete_memory(pinned).unwrap();
    let kept = assistant.conversation(&chat).unwrap().messages.pop().unwrap();
    assert_eq!((kept.text, kept.grounds.thinking), (reply.text, String::new()));

    let unthinking =
        sandbox.json(&["--set", "chat.thinking_tokens=0", "--set", "chat.reply_tokens=8", "ask", "Hello"]);
    assert!(unthinking["thinking"] == "" && unthinking["text"] != "");
}
