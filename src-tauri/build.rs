use std::path::Path;
use std::process::Command;

const INTERFACE: &str = "../ui";

fn main() {
    // `cargo install --git` starts from a bare checkout, and runs none of our scripts.
    if !Path::new(INTERFACE).join("dist/index.html").exists() {
        npm(&["ci", "--include=dev", "--ignore-scripts"]);
        npm(&["run", "build"]);
    }
    println!("cargo:rerun-if-changed={INTERFACE}/dist");
    tauri_build::build();
}

fn npm(arguments: &[&str]) {
    let program = if cfg!(windows) { "npm.cmd" } else { "npm" };
    let status = Command::new(program).args(arguments).current_dir(INTERFACE).status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "`npm {}` failed in ui/. The window needs Node.js 26 or newer to build.",
        arguments.join(" ")
    );
}
