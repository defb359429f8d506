//! Schema migrations, run by refinery. SQLite's `user_version` holds the format, which every release reads.

mod format_2;

use refinery_core::traits::sync::{Query, Transaction};
use refinery_core::{Migrate, Migration, Runner, Target};
use rusqlite::{Connection, TransactionBehavior};
use time::OffsetDateTime;

use crate::{Error, Result, checksums};

pub(crate) const FORMAT: i32 = STEPS.len() as i32;

/// The change from one format to the next. A released step is never edited.
struct Step {
    name: &'static str,
    sql: &'static [&'static str],
    /// Runs after `sql`, for the row conversions that SQL cannot express.
    convert_rows: fn(&Connection) -> Result<()>,
}

const STEPS: &[Step] = &[
    Step {
        name: "V1__initial",
        sql: &[
            include_str!("../schema/1/library.sql"),
            include_str!("../schema/1/chats.sql"),
            include_str!("../schema/1/learning.sql"),
        ],
        convert_rows: |_| Ok(()),
    },
    Step {
        name: "V2__erasure",
        sql: &[include_str!("../schema/2/erasure.sql")],
        convert_rows: format_2::convert_rows,
    },
];

/// The stored format, which is 0 for a database without a schema. A newer format is an error.
pub(crate) fn read_format(connection: &Connection) -> Result<i32> {
    match connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))? {
        found if found > FORMAT => Err(Error::NewerFormat { found: found.into(), supported: FORMAT.into() }),
        found => Ok(found),
    }
}

/// Brings the database to `FORMAT` in one transaction. Returns whether it changed.
pub(crate) fn migrate(connection: &mut Connection) -> Result<bool> {
    if read_format(connection)? == FORMAT {
        return Ok(false);
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the write lock, since another process may have migrated it.
    let stored_format = read_format(&transaction)?;
    let altered_tables =
        if stored_format > 0 { checksums::altered_tables(&transaction)? } else { Vec::new() };

    let parse = |step: &Step| Migration::unapplied(step.name, &step.sql.concat()).map_err(convert_error);
    let migrations = STEPS.iter().map(parse).collect::<Result<Vec<_>>>()?;
    for (format, step) in (1..).zip(STEPS) {
        // Format 1 has no history table, so the steps that it already holds are only recorded.
        let is_pending = format > stored_format;
        let target = if is_pending { Target::Version(format) } else { Target::FakeVersion(format) };
        // A checkout's line ends change the checksum of a step's SQL, so divergence is not an error.
        let runner = Runner::new(&migrations).set_abort_divergent(false).set_target(target);
        runner.run(&mut Driver(&transaction)).map_err(convert_error)?;
        if is_pending {
            (step.convert_rows)(&transaction)?;
        }
    }

    checksums::reset(&transaction)?;
    altered_tables.iter().try_for_each(|table| checksums::invalidate(&transaction, table))?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    transaction.commit()?;
    Ok(true)
}

/// Keeps SQLite's error code, which tells corruption and a full disk from other failures.
fn convert_error(error: refinery_core::Error) -> Error {
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
        .find_map(|error| error.downcast_ref::<rusqlite::Error>()?.sqlite_error().copied());
    match cause {
        Some(cause) => rusqlite::Error::SqliteFailure(cause, Some(error.to_string())).into(),
        None => Error::Migration(error),
    }
}

/// A refinery driver that runs inside the caller's transaction. refinery's own commits after each step.
struct Driver<'a>(&'a Connection);

impl Transaction for Driver<'_> {
    type Error = rusqlite::Error;

    fn execute<'a, T: Iterator<Item = &'a str>>(&mut self, mut queries: T) -> rusqlite::Result<usize> {
        queries.try_fold(0, |count, query| self.0.execute_batch(query).map(|()| count + 1))
    }
}

impl Query<Vec<Migration>> for Driver<'_> {
    fn query(&mut self, query: &str) -> rusqlite::Result<Vec<Migration>> {
        let parse_row = |row: &rusqlite::Row| {
            // The runner compares only the version, the name and the checksum.
            let checksum = row.get::<_, String>(3)?.parse().unwrap_or_default();
            Ok(Migration::applied(row.get(0)?, row.get(1)?, OffsetDateTime::UNIX_EPOCH, checksum))
        };
        self.0.prepare(query)?.query_map([], parse_row)?.collect()
    }
}

impl Migrate for Driver<'_> {}
