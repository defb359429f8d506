//! A checksum for each table. SQLite checks its own structure, but takes a flipped bit inside a
//! message for part of the message.
//!
//! A table's checksum is the sum of its rows' hashes. Triggers keep it in the transaction that changes
//! the rows, so it is right after any crash and costs one hash for each row that is written.

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;

use crate::Result;

struct Table {
    name: String,
    columns: Vec<String>,
}

impl Table {
    fn all(connection: &Connection) -> Result<Vec<Self>> {
        let mut tables = connection.prepare(
            "SELECT list.name, group_concat(info.name ORDER BY info.cid)
             FROM pragma_table_list AS list, pragma_table_info(list.name) AS info
             WHERE list.schema = 'main' AND list.type = 'table'
               AND list.name != 'checksums' AND list.name NOT LIKE 'sqlite%'
             GROUP BY list.name",
        )?;
        let tables = tables.query_map([], |row| {
            let columns = row.get::<_, String>(1)?.split(',').map(str::to_owned).collect();
            Ok(Self { name: row.get(0)?, columns })
        })?;
        Ok(tables.collect::<rusqlite::Result<_>>()?)
    }

    /// Only a migration changes the schema, so it has a checksum and needs no triggers.
    fn all_with_schema(connection: &Connection) -> Result<Vec<Self>> {
        let mut tables = Self::all(connection)?;
        tables.push(Self { name: "sqlite_master".into(), columns: vec!["sql".into()] });
        Ok(tables)
    }

    fn values_of(&self, row: &str) -> String {
        self.columns.iter().map(|column| format!("{row}.\"{column}\"")).collect::<Vec<_>>().join(", ")
    }

    fn sum(&self, connection: &Connection) -> Result<i64> {
        sum_of(connection, &format!("SELECT {} FROM {}", self.values_of(&self.name), self.name))
    }

    fn stored_sum(&self, connection: &Connection) -> Result<Option<i64>> {
        Ok(connection
            .query_row("SELECT max(sum) FROM checksums WHERE name = ?", [&self.name], |row| row.get(0))?)
    }
}

/// The checksum of the rows that a query gives, in any order.
pub(crate) fn sum_of(connection: &Connection, query: &str) -> Result<i64> {
    let mut rows = connection.prepare(query)?;
    let columns = rows.column_count();
    let hashes = rows.query_map([], |row| Ok(hash((0..columns).map(|column| row.get_ref_unwrap(column)))))?;
    Ok(hashes.into_iter().try_fold(0, |sum: i64, hash| hash.map(|hash| sum.wrapping_add(hash)))?)
}

/// Makes every write on this connection keep the checksums.
pub(crate) fn keep(connection: &Connection) -> Result<()> {
    // `add_row(sum, sign, value...)`, since SQL's own arithmetic does not wrap.
    connection.create_scalar_function(
        "add_row",
        -1,
        FunctionFlags::SQLITE_DETERMINISTIC,
        |call: &mut Context| {
            let row = hash((2..call.len()).map(|argument| call.get_raw(argument)));
            Ok(call.get::<i64>(0)?.wrapping_add(row.wrapping_mul(call.get(1)?)))
        },
    )?;
    // Without this, the rows that REPLACE deletes would pass unseen.
    connection.pragma_update(None, "recursive_triggers", true)?;
    for table in Table::all(connection)? {
        let name = &table.name;
        let step = |sign, row| {
            format!(
                "UPDATE checksums SET sum = add_row(sum, {sign}, {}) WHERE name = '{name}';",
                table.values_of(row)
            )
        };
        let (add, subtract) = (step(1, "new"), step(-1, "old"));
        connection.execute_batch(&format!(
            "CREATE TEMP TRIGGER {name}_added AFTER INSERT ON main.{name} BEGIN {add} END;
             CREATE TEMP TRIGGER {name}_changed AFTER UPDATE ON main.{name} BEGIN {subtract} {add} END;
             CREATE TEMP TRIGGER {name}_removed AFTER DELETE ON main.{name} BEGIN {subtract} END;"
        ))?;
    }
    Ok(())
}

/// Takes the rows as they are now to be right.
pub(crate) fn reset(connection: &Connection) -> Result<()> {
    connection.execute_batch(
        "CREATE TABLE IF NOT EXISTS checksums (name TEXT PRIMARY KEY, sum INTEGER NOT NULL)",
    )?;
    for table in Table::all_with_schema(connection)? {
        connection.execute(
            "INSERT OR REPLACE INTO checksums VALUES (?, ?)",
            (&table.name, table.sum(connection)?),
        )?;
    }
    Ok(())
}

/// Makes `table` fail its check until the next `reset`, so that a migration does not hide earlier corruption.
pub(crate) fn invalidate(connection: &Connection, table: &str) -> Result<()> {
    connection.execute("UPDATE checksums SET sum = ~sum WHERE name = ?", [table])?;
    Ok(())
}

/// The tables whose rows are not those that were written.
pub(crate) fn altered_tables(connection: &Connection) -> Result<Vec<String>> {
    let mut altered = Vec::new();
    for table in Table::all_with_schema(connection)? {
        if table.stored_sum(connection)? != Some(table.sum(connection)?) {
            altered.push(table.name);
        }
    }
    Ok(altered)
}

fn hash<'a>(values: impl Iterator<Item = ValueRef<'a>>) -> i64 {
    let mut hasher = blake3::Hasher::new();
    for value in values {
        let (kind, bytes): (u8, &[u8]) = match value {
            ValueRef::Null => (0, &[]),
            ValueRef::Integer(number) => (1, &number.to_le_bytes()),
            ValueRef::Real(number) => (2, &number.to_le_bytes()),
            ValueRef::Text(text) => (3, text),
            ValueRef::Blob(blob) => (4, blob),
        };
        hasher.update(&[kind]).update(&(bytes.len() as u64).to_le_bytes()).update(bytes);
    }
    let mut start = [0; 8];
    hasher.finalize_xof().fill(&mut start);
    i64::from_le_bytes(start)
}
