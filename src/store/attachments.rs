//! A run's notices, records and source files.

use super::blocks::decompress;
use super::columns::{damaged, take_json};
use super::conditions::Conditions;
use super::runs::{RunScope, Window};
use super::{Error, Reader, Result};
use crate::db::{self, Row, values};
use crate::model::event::{Notice, Record};
use crate::model::objects::{RunNotice, RunRecord, RunRef, SourceFile};
use crate::query::page::{Page, Paging};

const FILES: &str = "a.number, a.path, a.digest, f.size FROM run_files a JOIN files f ON f.digest = a.digest";

impl Reader<'_> {
    pub fn notices(&mut self, run: RunRef, paging: &Paging) -> Result<Page<RunNotice>> {
        let run = self.find(run)?.scope();
        Ok(paging.page(self.notices_in(run, Window::forwards(paging)?)?, |notice| notice.number))
    }

    pub(super) fn notices_in(&mut self, run: RunScope, window: Window) -> Result<Vec<RunNotice>> {
        self.attachments(
            "a.number, a.level, a.text, a.at FROM notices a",
            run,
            window,
            |mut row| {
                Ok(RunNotice {
                    number: row.take()?,
                    notice: Notice {
                        level: row.take()?,
                        text: row.take()?,
                        at: row.take()?,
                    },
                })
            },
        )
    }

    pub fn records(&mut self, run: RunRef, paging: &Paging) -> Result<Page<RunRecord>> {
        let run = self.find(run)?.scope();
        Ok(paging.page(self.records_in(run, Window::forwards(paging)?)?, |record| record.number))
    }

    pub(super) fn records_in(&mut self, run: RunScope, window: Window) -> Result<Vec<RunRecord>> {
        self.attachments(
            "a.number, a.name, a.host, a.value FROM records a",
            run,
            window,
            |mut row| {
                let number = row.take()?;
                Ok(RunRecord {
                    number,
                    record: Record {
                        key: row.take()?,
                        host: row.take()?,
                        value: take_json(&mut row)?,
                    },
                })
            },
        )
    }

    pub fn files(&mut self, run: RunRef, paging: &Paging) -> Result<Page<SourceFile>> {
        let run = self.find(run)?.scope();
        Ok(paging.page(
            self.attachments(FILES, run, Window::forwards(paging)?, take_file)?,
            |file| file.number,
        ))
    }

    pub fn file(&mut self, run: RunRef, number: u32) -> Result<SourceFile> {
        let run = self.find(run)?.scope();
        self.file_in(run, number)
    }

    pub(super) fn file_in(&mut self, run: RunScope, number: u32) -> Result<SourceFile> {
        let row = self.db.row(
            &format!("SELECT f.data, {FILES} WHERE a.run_key = ?1 AND a.number = ?2"),
            &values![run.key, number],
        )?;
        let mut row = row.ok_or(Error::NoSuchFile { run: run.id, number })?;
        let content = String::from_utf8(decompress(&row.take::<Vec<u8>>()?)?).map_err(damaged)?;
        Ok(SourceFile {
            content: Some(content),
            ..take_file(row)?
        })
    }

    fn attachments<T>(
        &mut self,
        selection: &str,
        run: RunScope,
        window: Window,
        take: fn(Row) -> db::Result<T>,
    ) -> Result<Vec<T>> {
        let mut conditions = Conditions::default();
        let sql = format!("SELECT {selection} {}", window.clauses("a", run, &mut conditions));
        Ok(self
            .db
            .query(&sql, &conditions.parameters)?
            .into_iter()
            .map(take)
            .collect::<db::Result<_>>()?)
    }
}

fn take_file(mut row: Row) -> db::Result<SourceFile> {
    let (number, path) = (row.take()?, row.take()?);
    let digest = blake3::Hash::from_slice(&row.take::<Vec<u8>>()?)
        .map_err(damaged)?
        .to_string();
    Ok(SourceFile {
        number,
        path,
        digest,
        size: row.take()?,
        content: None,
    })
}
