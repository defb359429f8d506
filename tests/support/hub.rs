//! A model hub on the loopback interface that serves one folder, as badly as a test wishes.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use sha2::Digest;

use super::{Sandbox, files_under, models};

pub const MODEL: &str = "example/miniature";
pub const WEIGHTS: &str = "model.safetensors";
pub const REVISION: &str = "0123456789abcdef0123456789abcdef01234567";

/// How the weights are sent.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Faithful,
    /// The connection closes when the first half of the file has been sent.
    CutHalfway,
    /// Each connection closes after a megabyte.
    Flaky,
    IgnoresRanges,
    Corrupts,
    Down,
}

pub struct State {
    pub manner: Manner,
    pub revision: &'static str,
    pub files: BTreeMap<String, Vec<u8>>,
    /// The head of each request, in lower case.
    pub requests: Vec<String>,
}

pub struct Hub(Arc<Mutex<State>>);

impl Hub {
    /// A hub with the miniature model, and a sandbox that uses it and has only the search models.
    pub fn start(manner: Manner) -> (Self, Sandbox) {
        let read = |path: std::path::PathBuf| {
            (path.file_name().unwrap().display().to_string(), fs::read(path).unwrap())
        };
        let files = files_under(models::miniature()).into_iter().map(read).collect();
        let state = Arc::new(Mutex::new(State { manner, revision: REVISION, files, requests: Vec::new() }));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();

        let mut sandbox = Sandbox::empty();
        let own_models = sandbox.path("models");
        fs::create_dir(&own_models).unwrap();
        for shelf in fs::read_dir(models::shared_folder()).unwrap().flatten() {
            std::os::unix::fs::symlink(shelf.path(), own_models.join(shelf.file_name())).unwrap();
        }
        sandbox.environment = vec![
            ("PERENNIAL_MODELS", own_models.display().to_string()),
            ("HF_ENDPOINT", format!("http://{}", listener.local_addr().unwrap())),
            ("HF_TOKEN", "not-to-be-sent".into()),
            ("NO_PROXY", "127.0.0.1".into()),
        ];
        let served = state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|stream| serve(stream, &served)));
        (Self(state), sandbox)
    }

    pub fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Where each request for the weights asked to start.
    pub fn weight_offsets(&self) -> Vec<usize> {
        self.state().requests.iter().filter(|head| head.contains(WEIGHTS)).map(|head| offset(head)).collect()
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let head = lines.collect::<Vec<_>>().join("\n").to_lowercase();
    let response = {
        let mut state = state.lock().unwrap();
        state.requests.push(head.clone());
        respond(&head, &state)
    };
    // The client may have gone.
    stream.write_all(&response).ok();
}

fn respond(head: &str, state: &State) -> Vec<u8> {
    let whole = |status, body: &[u8]| response(status, body, body.len());
    let (path, revision) = (head.split(' ').nth(1).unwrap_or_default(), state.revision);
    let name = path.strip_prefix(&format!("/{MODEL}/resolve/{REVISION}/"));
    match name.and_then(|name| state.files.get(name)) {
        _ if state.manner == Manner::Down => Vec::new(),
        Some(bytes) if name == Some(WEIGHTS) => send_weights(bytes, offset(head), state.manner),
        Some(bytes) => whole(200, bytes),
        None if path == format!("/api/models/{MODEL}/revision/main") => {
            whole(200, json!({ "sha": revision }).to_string().as_bytes())
        }
        None if path == format!("/api/models/{MODEL}/tree/{REVISION}") => {
            whole(200, state.files.iter().map(describe).collect::<Value>().to_string().as_bytes())
        }
        None => whole(404, b""),
    }
}

fn send_weights(bytes: &[u8], offset: usize, manner: Manner) -> Vec<u8> {
    let (status, rest) = (if offset > 0 { 206 } else { 200 }, &bytes[offset..]);
    match manner {
        Manner::CutHalfway => response(status, rest, (bytes.len() / 2).saturating_sub(offset)),
        Manner::Flaky => response(status, rest, rest.len().min(1 << 20)),
        Manner::IgnoresRanges => response(200, bytes, bytes.len()),
        Manner::Corrupts => response(status, &[&rest[1..], b"x"].concat(), rest.len()),
        Manner::Faithful | Manner::Down => response(status, rest, rest.len()),
    }
}

fn response(status: u16, body: &[u8], sent: usize) -> Vec<u8> {
    let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len());
    [head.as_bytes(), &body[..sent]].concat()
}

fn offset(head: &str) -> usize {
    let range = head.lines().find_map(|line| line.strip_prefix("range: bytes="));
    range.map_or(0, |range| range.trim_end_matches('-').parse().unwrap())
}

fn describe((name, bytes): (&String, &Vec<u8>)) -> Value {
    let hex = |digest: &[u8]| digest.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let git = sha1::Sha1::new_with_prefix(format!("blob {}\0", bytes.len())).chain_update(bytes).finalize();
    let lfs = (name == WEIGHTS).then(|| json!({ "oid": hex(&sha2::Sha256::digest(bytes)) }));
    json!({ "type": "file", "path": name, "size": bytes.len(), "oid": hex(&git), "lfs": lfs })
}
