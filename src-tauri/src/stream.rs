//! A reply's text, on its way to the window as it is written.

use std::ops::ControlFlow;

use tauri::Wry;
use tauri::ipc::{Channel, CommandArg, CommandItem, InvokeError};
use ts_rs::TS;

#[derive(TS)]
#[ts(type = "Channel<string>")]
pub struct TextStream(Channel<String>);

impl TextStream {
    /// Ends the reply if the window is no longer there to show it.
    pub fn write(&self, text: &str) -> ControlFlow<()> {
        self.0.send(text.to_owned()).map_or(ControlFlow::Break(()), ControlFlow::Continue)
    }
}

impl<'de> CommandArg<'de, Wry> for TextStream {
    fn from_command(command: CommandItem<'de, Wry>) -> Result<Self, InvokeError> {
        Channel::from_command(command).map(Self)
    }
}
