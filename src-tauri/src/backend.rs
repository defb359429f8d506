//! The assistant behind the window: opened on first use, and called off the async runtime.

use std::path::PathBuf;
use std::sync::Arc;

use assistant::{Assistant, ErrorCode, Event, Problem, Result};
use parking_lot::Mutex;
use tauri::{AppHandle, Emitter, Manager};

use crate::tray;

/// Empty until the home opens, so that the window can say why it does not, and try again.
#[derive(Default)]
pub struct Backend(Mutex<Option<Arc<Assistant>>>);

pub fn assistant(app: &AppHandle) -> Result<Arc<Assistant>> {
    let mut slot = app.state::<Backend>().inner().0.lock();
    match &*slot {
        Some(assistant) => Ok(assistant.clone()),
        None => Ok(slot.insert(open(app)?).clone()),
    }
}

pub fn if_open(app: &AppHandle) -> Option<Arc<Assistant>> {
    app.state::<Backend>().0.lock().clone()
}

fn open(app: &AppHandle) -> Result<Arc<Assistant>> {
    let home = std::env::var_os("PERENNIAL_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let assistant = Arc::new(Assistant::open(home, &[])?);
    assistant.start_logging();
    let listening = app.clone();
    assistant.subscribe(move |event| {
        if matches!(event, Event::SettingsChanged) {
            tray::refresh(&listening);
        }
        // This fails only once the window is gone.
        listening.emit("assistant", event).ok();
    });
    tray::refresh(app);
    match assistant.start_background() {
        // The home cannot be changed now. The status says why, and reading and private chats still work.
        Err(error)
            if matches!(
                error.code(),
                ErrorCode::Busy | ErrorCode::Setting | ErrorCode::ReadOnly | ErrorCode::DiskFull
            ) =>
        {
            Ok(assistant)
        }
        started => started.map(|()| assistant),
    }
}

/// Stops the background work. The next call opens the home again.
pub fn close(app: &AppHandle) {
    let open = app.state::<Backend>().0.lock().take();
    if let Some(assistant) = open {
        assistant.shutdown();
    }
}

/// Every method of the assistant blocks, so each call gets a thread that may.
pub async fn call<T: Send + 'static>(
    app: AppHandle,
    work: impl FnOnce(&Arc<Assistant>, &AppHandle) -> Result<T> + Send + 'static,
) -> Result<T, Problem> {
    match tauri::async_runtime::spawn_blocking(move || work(&assistant(&app)?, &app)).await {
        Ok(result) => result.map_err(Problem::from),
        Err(_panic) => {
            tracing::error!("a command panicked");
            let message = "That failed on an internal error. Nothing stored is damaged.".into();
            Err(Problem { code: ErrorCode::Failed, message })
        }
    }
}
