//! A log file a day in the home. No note or chat text is ever passed to it.

use tracing::Level;
use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::Assistant;

impl Assistant {
    /// Sends this process's log to the home. Work goes on without a log if none can be written.
    pub fn start_logging(&self) {
        let file = RollingFileAppender::builder()
            .rotation(Rotation::DAILY)
            .filename_prefix("perennial")
            .filename_suffix("log")
            .max_log_files(self.settings().logs.days)
            .build(self.home.logs());
        let Ok(file) = file else { return };
        // Only our own crates: a parser's warnings may quote the document that it is reading.
        let ours = Targets::new().with_target("perennial", Level::INFO);
        let lines =
            tracing_subscriber::fmt::layer().with_ansi(false).log_internal_errors(false).with_writer(file);
        tracing_subscriber::registry().with(lines).with(ours).try_init().ok();
    }
}
