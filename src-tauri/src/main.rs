//! Perennial's window: a web view, a tray icon, and commands that forward to the assistant.

#![windows_subsystem = "windows"]

mod backend;
#[cfg(test)]
mod bindings;
mod commands;
mod desktop;
mod stream;
mod tray;

use tauri::plugin::TauriPlugin;
use tauri::{RunEvent, Wry};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> tauri::Result<()> {
    assistant::start_process();
    let app = tauri::Builder::default()
        .plugin(tauri_plugin_single_instance::init(|app, _, _| desktop::show_window(app)))
        .plugin(tauri_plugin_window_state::Builder::new().build())
        .plugin(tauri_plugin_dialog::init())
        .plugin(stay_on_our_page())
        .manage(backend::Backend::default())
        .invoke_handler(commands::handler())
        .setup(|app| {
            tray::install(app.handle());
            #[cfg(target_os = "linux")]
            desktop::steady_caret();
            Ok(())
        })
        .build(tauri::generate_context!())?;
    app.run(|app, event| {
        if let RunEvent::Exit = event {
            backend::close(app);
        }
    });
    Ok(())
}

/// A content security policy does not cover navigation, such as by a link dropped on the window.
fn stay_on_our_page() -> TauriPlugin<Wry> {
    tauri::plugin::Builder::new("navigation")
        .on_navigation(|_, url| url.scheme() == "tauri" || url.host_str() == Some("tauri.localhost"))
        .build()
}
