//! End to end, through the `perennial` program and real models. The window's tests are in ui/tests.

#![cfg(unix)]

mod agreement;
mod answers;
mod backups;
mod crashes;
mod downloads;
mod failures;
mod formats;
mod from_nothing;
mod kills;
mod learning;
mod main_job;
mod own_models;
mod rescue;
mod settings;
mod support;
mod upgrades;
