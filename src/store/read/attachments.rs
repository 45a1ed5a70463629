//! A run's notices, records and source files.

use super::Reader;
use super::window::{RunScope, Window};
use crate::db::{self, FromRow, row, values};
use crate::model::event::{Notice, Record};
use crate::model::objects::{RunNotice, RunRecord, RunRef, SourceFile};
use crate::query::page::{Page, Paging};
use crate::store::compression::decompress;
use crate::store::conditions::Conditions;
use crate::store::error::{Error, Result};
use crate::store::rows::parts::{NoticeRow, RecordRow, RunFileRow, RunPart};

const RUN_FILES_WITH_CONTENT: &str = "run_files a JOIN files f ON f.digest = a.digest";

row! {
    struct FileWithSize {
        row: RunFileRow,
        size: i64,
    }
}

row! {
    struct FileWithData {
        file: FileWithSize,
        data: Vec<u8>,
    }
}

impl FileWithSize {
    fn into_source_file(self, content: Option<String>) -> SourceFile {
        SourceFile {
            number: self.row.number,
            path: self.row.path,
            digest: blake3::Hash::from(self.row.digest).to_string(),
            size: self.size,
            content,
        }
    }
}

impl From<NoticeRow> for RunNotice {
    fn from(row: NoticeRow) -> Self {
        let notice = Notice {
            level: row.level,
            text: row.text,
            at: row.at,
            task: row.task,
        };
        Self {
            number: row.number,
            notice,
        }
    }
}

impl From<RecordRow> for RunRecord {
    fn from(row: RecordRow) -> Self {
        let record = Record {
            key: row.key,
            host: row.host,
            value: row.value,
            value_type: row.value_type,
        };
        Self {
            number: row.number,
            record,
        }
    }
}

impl Reader<'_> {
    pub fn notices(&mut self, run: RunRef, paging: &Paging) -> Result<Page<RunNotice>> {
        let run = self.find_scope(run)?;
        let rows: Vec<NoticeRow> = self.parts_in(run, Window::of_page(paging)?)?;
        Ok(paging.page(rows, |row| row.number).map(RunNotice::from))
    }

    pub fn records(&mut self, run: RunRef, paging: &Paging) -> Result<Page<RunRecord>> {
        let run = self.find_scope(run)?;
        let rows: Vec<RecordRow> = self.parts_in(run, Window::of_page(paging)?)?;
        Ok(paging.page(rows, |row| row.number).map(RunRecord::from))
    }

    /// The run's rows of one table that lie in the window.
    pub(super) fn parts_in<T: RunPart>(&mut self, run: RunScope, window: Window) -> Result<Vec<T>> {
        let mut conditions = Conditions::default();
        let clauses = window.clauses("a", run, &mut conditions);
        let sql = format!("SELECT {} FROM {} a {clauses}", T::select_list("a"), T::TABLE);
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    /// A run's source files, without their content.
    pub fn files(&mut self, run: RunRef, paging: &Paging) -> Result<Page<SourceFile>> {
        let run = self.find_scope(run)?;
        let mut conditions = Conditions::default();
        let clauses = Window::of_page(paging)?.clauses("a", run, &mut conditions);
        let sql = format!(
            "SELECT {}, f.size FROM {RUN_FILES_WITH_CONTENT} {clauses}",
            RunFileRow::select_list("a")
        );
        let files: Vec<FileWithSize> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let page = paging.page(files, |file| file.row.number);
        Ok(page.map(|file| file.into_source_file(None)))
    }

    /// One source file, with its content.
    pub fn file(&mut self, run: RunRef, number: u32) -> Result<SourceFile> {
        let run = self.find_scope(run)?;
        self.file_in(run, number)
    }

    pub(super) fn file_in(&mut self, run: RunScope, number: u32) -> Result<SourceFile> {
        let sql = format!(
            "SELECT {}, f.size, f.data FROM {RUN_FILES_WITH_CONTENT} WHERE a.run_key = ?1 AND a.number = ?2",
            RunFileRow::select_list("a")
        );
        let Some(FileWithData { file, data }) = self.db.fetch_first(&sql, &values![run.key, number])? else {
            return Err(Error::NoSuchFile { run: run.id, number });
        };
        let content = String::from_utf8(decompress(&data)?).map_err(db::Error::damaged)?;
        Ok(file.into_source_file(Some(content)))
    }
}
