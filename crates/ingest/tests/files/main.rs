//! Walking, reading and splitting, on files that the tests make.

mod documents;
#[cfg(unix)]
mod isolation;
mod notes;
mod passages;
mod pdf;
mod sample_pdf;
mod samples;
mod support;
#[cfg(unix)]
mod walking;
