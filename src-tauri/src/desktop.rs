//! What the window asks of the desktop. It goes through commands so that the page needs no
//! permission to open files or dialogs itself.

use std::path::{Path, PathBuf};

use assistant::{Error, Result};
use tauri::{AppHandle, Manager, Wry};
use tauri_plugin_dialog::{DialogExt, FileDialogBuilder};

/// Any text file can be a source, and the desktop might run a script or a launcher when asked to open it.
const DOCUMENTS: &[&str] = &[
    "md", "markdown", "txt", "org", "rst", "tex", "csv", "pdf", "epub", "rtf", "docx", "odt", "xlsx", "ods",
    "pptx", "odp", "html", "htm", "eml",
];

pub fn show_window(app: &AppHandle) {
    if let Some(window) = app.get_webview_window("main") {
        // A window manager is free to refuse any of these.
        window.unminimize().and(window.show()).and(window.set_focus()).ok();
    }
}

/// Unlike GTK's own, the web view's caret never stops blinking, and each blink redraws an idle window.
#[cfg(target_os = "linux")]
pub fn steady_caret() {
    use gtk::prelude::GtkSettingsExt;
    if let Some(settings) = gtk::Settings::default() {
        // Once a day: with blinking turned off, the web view wakes on every frame instead.
        settings.set_gtk_cursor_blink_time(24 * 60 * 60 * 1000);
    }
}

pub fn pick_folder(app: &AppHandle, title: &str) -> Option<PathBuf> {
    picker(app, title).blocking_pick_folder()?.into_path().ok()
}

pub fn pick_file(app: &AppHandle, title: &str, extension: &str) -> Option<PathBuf> {
    picker(app, title).add_filter(extension, &[extension]).blocking_pick_file()?.into_path().ok()
}

pub fn pick_files(app: &AppHandle, title: &str) -> Vec<PathBuf> {
    let picked = picker(app, title).blocking_pick_files().unwrap_or_default();
    picked.into_iter().filter_map(|file| file.into_path().ok()).collect()
}

fn picker(app: &AppHandle, title: &str) -> FileDialogBuilder<Wry> {
    let picker = app.dialog().file().set_title(title);
    match app.get_webview_window("main") {
        Some(window) => picker.set_parent(&window),
        None => picker,
    }
}

/// Opens a document in its usual program, and shows any other file in its folder.
pub fn open(path: &Path) -> Result<()> {
    if !is_document(path) {
        return reveal(path);
    }
    tauri_plugin_opener::open_path(path, None::<&str>).map_err(|error| could_not_open(path, error))
}

pub fn reveal(path: &Path) -> Result<()> {
    tauri_plugin_opener::reveal_item_in_dir(path).map_err(|error| could_not_open(path, error))
}

fn is_document(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| DOCUMENTS.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn could_not_open(path: &Path, error: tauri_plugin_opener::Error) -> Error {
    Error::Io { action: "open", path: path.to_owned(), source: std::io::Error::other(error) }
}

#[test]
fn only_documents_are_handed_to_another_program() {
    for document in ["plan.md", "Tax.PDF", "会议.docx"] {
        assert!(is_document(Path::new(document)), "{document}");
    }
    for other in ["install.sh", "plan.md.desktop", "run.bat", "Makefile", "md"] {
        assert!(!is_document(Path::new(other)), "{other}");
    }
}
