//! The tray icon: open the window, pause learning, quit.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tauri::async_runtime::spawn_blocking;
use tauri::menu::{CheckMenuItem, MenuBuilder, MenuEvent};
use tauri::tray::TrayIconBuilder;
use tauri::{AppHandle, Emitter, Manager, Wry};

use crate::{backend, desktop};

struct Pause(CheckMenuItem<Wry>);

/// The window works without a tray. On Linux, the tray's library panics where it is not installed.
pub fn install(app: &AppHandle) {
    if !matches!(catch_unwind(AssertUnwindSafe(|| build(app))), Ok(Ok(()))) {
        eprintln!("This desktop has no tray, so Perennial runs without a tray icon.");
    }
}

fn build(app: &AppHandle) -> tauri::Result<()> {
    let pause = CheckMenuItem::with_id(app, "pause", "Pause learning", true, false, None::<&str>)?;
    let menu =
        MenuBuilder::new(app).text("open", "Open Perennial").item(&pause).separator().text("quit", "Quit");
    let mut tray = TrayIconBuilder::new().menu(&menu.build()?).tooltip("Perennial").on_menu_event(choose);
    if let Some(icon) = app.default_window_icon() {
        tray = tray.icon(icon.clone());
    }
    tray.build(app)?;
    app.manage(Pause(pause));
    Ok(())
}

fn choose(app: &AppHandle, event: MenuEvent) {
    match event.id().as_ref() {
        "open" => desktop::show_window(app),
        "pause" => toggle_learning(app.clone()),
        "quit" => app.exit(0),
        _ => {}
    }
}

fn toggle_learning(app: AppHandle) {
    spawn_blocking(move || {
        let toggled = backend::assistant(&app).and_then(|assistant| {
            assistant.set_setting("learning.enabled", (!assistant.settings().learning.enabled).into())
        });
        if let Err(error) = toggled {
            app.emit("assistant", assistant::Event::Problem(error.into())).ok();
            refresh(&app);
        }
    });
}

/// Brings the tick into line with the setting. It returns at once, so a listener may call it.
pub fn refresh(app: &AppHandle) {
    let app = app.clone();
    spawn_blocking(move || {
        if let (Some(pause), Some(assistant)) = (app.try_state::<Pause>(), backend::if_open(&app)) {
            pause.0.set_checked(!assistant.settings().learning.enabled).ok();
        }
    });
}
