//! Adds source files. One whose content is not kept is only mentioned, so that its tasks still have their path.

use serde_json::json;

use super::body::Body;
use super::run::Recording;
use crate::ara::Form;
use crate::ara::collection::Collection;
use crate::ara::error::{Error, Result};
use crate::ara::forms::{file_content, sha1};
use crate::ara::id::Key;
use crate::import::ara::{events, objects};
use crate::model::event::{Event, File, Mention};
use crate::model::run_metadata::AD_HOC_PATH_START;
use crate::model::status::MentionKind;

/// The number in the id of a file that is only mentioned is this much above the mention's.
const MENTIONED_FILES_START: u32 = 50_000_000;

pub fn create(run: &mut Recording, body: Body) -> Result<Form> {
    body.require(&["path"])?;
    let sent: objects::File = body.read()?;
    let path = sent.path.clone();
    let digest = sha1(&sent.content);

    let mut form = match events::file(sent) {
        Some(file) => {
            let number = add(run, file)?;
            run.form(Collection::Files, number)?
        }
        None => {
            let number = run.next_mention_number()?;
            run.append(vec![Event::Mention(Mention::new(number, MentionKind::File, path))])?;
            let id = run.key(MENTIONED_FILES_START + number).id();
            Form::from_iter([("id".to_owned(), json!(id)), ("playbook".to_owned(), json!(run.id()))])
        }
    };
    form.insert("sha1".to_owned(), digest.into());
    Ok(body.echo(&["path", "content"], form))
}

/// Gives the file's number. With threads, the callback may send a file twice.
fn add(run: &mut Recording, file: File) -> Result<u32> {
    if file.path.starts_with(AD_HOC_PATH_START) && run.row().parts.files > 0 {
        return Ok(1);
    }
    let same_path = run.parts("run_files").with("a.path", file.path.as_str());
    if let Some(number) = same_path.value(run.reader(), "a.number")? {
        return Ok(number);
    }
    run.append(vec![Event::File(file)])?;
    Ok(run.row().parts.files)
}

/// The path of the file that has this id. If it is an earlier playbook's, this run gets a copy.
pub fn path_of(run: &mut Recording, id: i64) -> Result<String> {
    let key = Key::of_part(id);
    let missing = || Error::NotFound.in_field("file");
    if let Some(number) = key.number.checked_sub(MENTIONED_FILES_START) {
        let mention = run.part_of_same_sender("mentions", key.sibling(number));
        let path = mention
            .with("a.kind", MentionKind::File)
            .value(run.reader(), "a.name")?;
        return path.ok_or_else(missing);
    }

    let path: Option<String> = run
        .part_of_same_sender("run_files", key)
        .value(run.reader(), "a.path")?;
    let path = path.ok_or_else(missing)?;
    if key.run != run.id() {
        let content = file_content(run.reader(), key)?;
        add(
            run,
            File {
                path: path.clone(),
                content,
            },
        )?;
    }
    Ok(path)
}
