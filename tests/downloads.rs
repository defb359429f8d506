//! Getting a model from a hub that misbehaves, and changing from one model to another.

use std::fs;
use std::sync::Arc;

use assistant::{Assistant, DownloadStage, ErrorCode, Event, InitRequest};

use crate::support::hub::{Hub, MODEL, Manner, REVISION, WEIGHTS};
use crate::support::{PROGRAM, Sandbox, flip_bit, models, stdout_of_success};

const INIT: &[&str] = &["--set", "models.retries=1", "init", "--model", MODEL];

fn downloaded(sandbox: &Sandbox, name: &str) -> std::path::PathBuf {
    sandbox.path(&format!("models/example--miniature/{REVISION}/{name}"))
}

#[test]
fn a_cut_download_is_not_usable_and_resumes_where_it_stopped() {
    let (hub, sandbox) = Hub::start(Manner::CutHalfway);
    sandbox.refuses(INIT, &["Could not download", MODEL, "resumes"]);
    sandbox.refuses(&["status"], &["perennial init"]);
    assert!(!downloaded(&sandbox, WEIGHTS).exists());

    hub.state().manner = Manner::Faithful;
    assert_eq!(sandbox.json(INIT)["model"], MODEL);
    let half = hub.state().files[WEIGHTS].len() / 2;
    assert_eq!(hub.weight_offsets(), [0, half, half]);
    assert!(
        hub.state()
            .requests
            .iter()
            .all(|head| !head.contains("authorization") && !head.contains("not-to-be-sent"))
    );
}

#[test]
fn a_connection_that_keeps_breaking_gets_there_in_one_run() {
    let (hub, sandbox) = Hub::start(Manner::Flaky);
    sandbox.json(INIT);
    assert_eq!(hub.weight_offsets()[..3], [0, 1 << 20, 2 << 20]);
}

#[test]
fn a_server_that_ignores_ranges_still_gives_the_right_file() {
    let (hub, sandbox) = Hub::start(Manner::CutHalfway);
    sandbox.refuses(INIT, &["Could not download"]);
    hub.state().manner = Manner::IgnoresRanges;
    sandbox.json(INIT);
    assert!(fs::read(downloaded(&sandbox, WEIGHTS)).unwrap() == hub.state().files[WEIGHTS]);
}

#[test]
fn a_file_that_fails_its_hash_is_thrown_away() {
    let (hub, sandbox) = Hub::start(Manner::Corrupts);
    sandbox.refuses(INIT, &[WEIGHTS, "damaged", "Try again"]);
    hub.state().manner = Manner::Faithful;
    sandbox.json(INIT);
    assert_eq!(hub.weight_offsets(), [0, 0]);
}

#[test]
fn an_unreachable_hub_and_an_unknown_model_are_told_apart() {
    let (hub, sandbox) = Hub::start(Manner::Down);
    sandbox.refuses(INIT, &[MODEL, "Check the network"]);
    hub.state().manner = Manner::Faithful;
    sandbox.refuses(&["init", "--model", "example/misspelt"], &["no such model", "Check the name"]);
    sandbox.refuses(&["init", "--model", "../nowhere"], &["no model folder ../nowhere"]);
}

#[test]
fn an_unsupported_model_is_refused_before_its_weights_are_fetched() {
    let enormous = r#"{
        "model_type": "qwen3", "vocab_size": 9, "hidden_size": 60000, "intermediate_size": 60000,
        "num_hidden_layers": 9000, "num_attention_heads": 8, "max_position_embeddings": 9, "rms_norm_eps": 0.1
    }"#;
    let cases = [
        ("config.json", r#"{"model_type": "t5"}"#, ["t5", "Llama, Qwen3 and Gemma 4"]),
        ("config.json", enormous, ["GB of memory", "smaller model"]),
        ("tokenizer_config.json", "{}", ["no chat template", "Instruct"]),
    ];
    for (file, content, [cause, advice]) in cases {
        let (hub, sandbox) = Hub::start(Manner::Faithful);
        hub.state().files.insert(file.into(), content.into());
        sandbox.refuses(INIT, &[MODEL, cause, advice]);
        assert_eq!(hub.weight_offsets(), [0; 0]);
    }
}

#[test]
fn once_downloaded_the_hub_is_left_alone_and_the_revision_stays_pinned() {
    let (hub, sandbox) = Hub::start(Manner::Faithful);
    sandbox.write_garden("notes", 0..1);
    sandbox.json(INIT);
    hub.state().requests.clear();
    sandbox.json(INIT);
    let score = sandbox.json(&["score", "notes"]);
    assert_eq!(hub.state().requests, [""; 0]);

    hub.state().revision = "ffffffffffffffffffffffffffffffffffffffff";
    fs::remove_dir_all(sandbox.path("models/example--miniature")).unwrap();
    fs::remove_dir_all(sandbox.path("home/cache")).unwrap();
    assert_eq!(sandbox.json(&["score", "notes"]), score, "both folders are safe to delete");
}

#[test]
fn a_download_that_is_damaged_later_is_found_and_fetched_again() {
    let (hub, sandbox) = Hub::start(Manner::Faithful);
    sandbox.json(INIT);
    flip_bit(&downloaded(&sandbox, WEIGHTS));
    let report = sandbox.run(&["verify"], "");
    assert!(!report.status.success() && String::from_utf8_lossy(&report.stdout).contains(WEIGHTS));
    sandbox.json(&["verify", "--repair"]);
    sandbox.json(INIT);
    assert_eq!(hub.weight_offsets(), [0, 0]);
}

#[test]
fn two_homes_that_start_together_download_once() {
    let (hub, sandbox) = Hub::start(Manner::Faithful);
    let start = |home| sandbox.command(PROGRAM).args(["--home", home]).args(INIT).spawn().unwrap();
    for child in ["one", "two"].map(start) {
        stdout_of_success(child.wait_with_output().unwrap());
    }
    assert_eq!(hub.weight_offsets(), [0]);
}

#[test]
fn a_download_reports_progress_and_can_be_cancelled() {
    let (hub, sandbox) = Hub::start(Manner::Faithful);
    let overrides = [("models.folder", 0), ("models.endpoint", 1)];
    let overrides =
        overrides.map(|(key, variable)| (key.to_owned(), sandbox.environment[variable].1.clone()));
    let assistant = Arc::new(Assistant::open(Some(sandbox.path("home")), &overrides).unwrap());
    let (to_cancel, once) = (Arc::downgrade(&assistant), std::sync::Once::new());
    assistant.subscribe(move |event| {
        if let Event::Download(progress) = event
            && progress.stage == DownloadStage::Downloading
        {
            assert!(progress.done_bytes <= progress.total_bytes && progress.total_bytes > 1 << 20);
            once.call_once(|| to_cancel.upgrade().unwrap().cancel_download());
        }
    });
    let request = InitRequest { model: Some(MODEL.into()), bits: None };
    assert_eq!(assistant.init(&request).unwrap_err().code(), ErrorCode::Cancelled);
    assert_eq!(assistant.status().unwrap().model, None);
    assert_eq!(assistant.init(&request).unwrap().bits, Some(8));
    assert_eq!(hub.weight_offsets(), [0]);
}

#[test]
fn a_full_disk_during_a_download_is_named() {
    let (_hub, sandbox) = Hub::start(Manner::Faithful);
    let partial = downloaded(&sandbox, &format!("{WEIGHTS}.partial"));
    fs::create_dir_all(partial.parent().unwrap()).unwrap();
    std::os::unix::fs::symlink("/dev/full", &partial).unwrap();
    sandbox.refuses(INIT, &["disk is full", "free some space"]);
    fs::remove_file(partial).unwrap();
    sandbox.json(INIT);
}

#[test]
fn changing_the_model_keeps_everything_and_returning_resumes_its_learning() {
    let sandbox = Sandbox::with_miniature();
    sandbox.write_garden("notes", 0..4);
    sandbox.json(&["add", "notes"]);
    sandbox.json_lines(&["chat"], "My bicycle is called Marguerite.\n");
    assert_eq!(sandbox.json(&["learn"])["accepted"], true);
    let learned = sandbox.snapshot();

    assert_eq!(sandbox.json(&["init", "--model", models::REAL])["model"], models::REAL);
    assert_ne!(sandbox.snapshot(), learned);
    assert!(sandbox.history().contains("Marguerite"));
    assert_eq!(sandbox.json(&["sync"])["unchanged"], 4);

    sandbox.json(&["init", "--model", models::miniature().to_str().unwrap()]);
    assert_eq!(sandbox.snapshot(), learned);
}
