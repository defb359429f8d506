//! Everything that the window can ask for. Each line becomes a Tauri command, and a typed function in
//! `ui/src/api/generated.ts`.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use assistant::chat::{
    Answer, Chat, Claim, Conversation, Exported, Feedback, Imported, Notice, Persona, Turn,
};
use assistant::{
    Assistant, ErasureTarget, Error, FilePage, FolderOptions, FolderView, Forget, InitRequest, LearnReport,
    LearnRequest, LearningStatus, ModelChoice, PoolMap, Problem, Rejection, Result, SetAside, Settings,
    Showcase, SnapshotView, Status, TuneReport, TuningOffer, Verification,
};
use serde_json::Value;
use tauri::AppHandle;

use crate::stream::TextStream;
use crate::{backend, desktop};

macro_rules! commands {
    (|$assistant:ident, $app:ident| $($name:ident($($argument:ident: $kind:ty),*) -> $result:ty = $body:expr;)*) => {
        $(
            #[tauri::command(rename_all = "snake_case")]
            async fn $name(app: AppHandle, $($argument: $kind),*) -> Result<$result, Problem> {
                backend::call(app, move |#[allow(unused_variables)] $assistant, #[allow(unused_variables)] $app| $body).await
            }
        )*

        pub fn handler() -> impl Fn(tauri::ipc::Invoke) -> bool {
            tauri::generate_handler![$($name),*]
        }

        #[cfg(test)]
        pub fn describe(bindings: &mut crate::bindings::Bindings) {
            $(
                let arguments = [$((stringify!($argument), bindings.name::<$kind>())),*];
                let result = bindings.name::<$result>();
                bindings.function(stringify!($name), &arguments, &result);
            )*
        }
    };
}

commands! { |assistant, app|
    status() -> Status = assistant.status();
    start_background() -> () = assistant.start_background();
    settings() -> Settings = Ok(Settings::clone(&assistant.settings()));
    set_setting(key: String, value: Value) -> Value = assistant.set_setting(&key, value);
    describe_setting_loss(key: String, text: Option<String>) -> Option<String> =
        assistant.describe_setting_loss(&key, text.as_deref());
    reset_setting(key: String) -> Value = assistant.reset_setting(&key);
    model_choices() -> Vec<ModelChoice> = Ok(assistant.model_choices());
    init(request: InitRequest) -> Status = assistant.init(&request);
    start_from_nothing() -> Status = assistant.start_from_nothing(None);
    cancel_download() -> () = { assistant.cancel_download(); Ok(()) };

    chats(query: String) -> Vec<Chat> = assistant.chats(&query);
    new_chat(is_private: bool) -> Chat = assistant.new_chat(is_private);
    conversation(chat: String) -> Conversation = assistant.conversation(&chat);
    rename_chat(chat: String, title: String) -> () = assistant.rename_chat(&chat, &title);
    set_scope(chat: String, scope: Vec<PathBuf>) -> Chat = assistant.set_scope(&chat, &scope);
    send(chat: String, text: String, stream: TextStream) -> Turn =
        assistant.send(&chat, &text, &mut |text| stream.write(text));
    edit_message(chat: String, message: i64, text: String, stream: TextStream) -> Turn =
        assistant.edit_message(&chat, message, &text, &mut |text| stream.write(text));
    regenerate(chat: String, message: i64, stream: TextStream) -> Turn =
        assistant.regenerate(&chat, message, &mut |text| stream.write(text));
    stop_reply(chat: String) -> () = { assistant.stop_reply(&chat); Ok(()) };
    show_version(chat: String, message: i64) -> Conversation = assistant.show_version(&chat, message);
    set_feedback(chat: String, message: i64, feedback: Feedback) -> () =
        assistant.set_feedback(&chat, message, &feedback);
    withdraw_message(chat: String, message: i64) -> () = assistant.withdraw_message(&chat, message);
    explain(notice: Notice) -> String = Ok(notice.to_string());

    memories(query: String, offset: usize, limit: usize) -> Vec<Claim> = assistant.memories(&query, offset, limit);
    add_memory(text: String) -> Claim = assistant.add_memory(&text);
    edit_memory(id: i64, text: String) -> Claim = assistant.edit_memory(id, &text);
    pin_memory(id: i64, pinned: bool) -> () = assistant.pin_memory(id, pinned);
    persona() -> Persona = assistant.persona();
    set_persona(persona: Persona) -> () = assistant.set_persona(&persona);

    folders() -> Vec<FolderView> = assistant.folders();
    watch_folder(path: PathBuf) -> PathBuf = assistant.watch_folder(&path);
    folder_files(folder: PathBuf, only_skipped: bool, offset: u32, limit: u32) -> FilePage =
        assistant.folder_files(&folder, only_skipped, offset, limit);
    set_folder_options(folder: PathBuf, options: FolderOptions) -> () =
        assistant.set_folder_options(&folder, &options);
    list_forgotten_paths() -> Vec<PathBuf> = assistant.list_forgotten_paths();
    readmit_path(path: PathBuf) -> () = assistant.readmit_path(&path);

    learning_status() -> LearningStatus = assistant.learning_status();
    learn(request: LearnRequest) -> LearnReport = assistant.learn(&request);
    tuning_offer() -> TuningOffer = assistant.tuning_offer();
    tune_on_feedback() -> Vec<TuneReport> = assistant.tune_on_feedback();
    stop_tuning() -> () = { assistant.stop_tuning(); Ok(()) };
    snapshots() -> Vec<SnapshotView> = assistant.snapshots();
    rejections() -> Vec<Rejection> = assistant.rejections();
    set_aside_sources() -> Vec<SetAside> = assistant.set_aside_sources();
    learned_but_gone() -> Vec<Forget> = assistant.learned_but_gone();
    rollback(id: String) -> () = assistant.rollback(Some(&id));
    label_snapshot(id: String, name: Option<String>, pinned: bool) -> () =
        assistant.label_snapshot(&id, name.as_deref(), pinned);
    showcase(snapshot: String) -> Option<Showcase> = assistant.showcase(&snapshot);
    continue_text(snapshot: String, text: String) -> String = assistant.continue_text(&snapshot, &text);
    ask_snapshot(snapshot: String, question: String) -> Answer =
        assistant.ask_snapshot(&snapshot, &question, &mut |_| ControlFlow::Continue(()));
    pool_map() -> PoolMap = assistant.pool_map();

    describe_erasure(target: ErasureTarget) -> String = assistant.describe_erasure(&target);
    erase(target: ErasureTarget) -> () = assistant.erase(&target);

    import_chats(file: PathBuf) -> Imported = assistant.import(&file);
    export_chats(folder: PathBuf) -> Exported = assistant.export(&folder);
    verify() -> Verification = Ok(assistant.verify());
    repair() -> Verification = assistant.repair();
    backup(folder: PathBuf) -> PathBuf = assistant.backup(&folder);
    restore(folder: PathBuf) -> () = assistant.restore(&folder).map(|()| backend::close(app));
    delete_everything() -> () = assistant.delete_everything().map(|()| backend::close(app));

    pick_folder(title: String) -> Option<PathBuf> = Ok(desktop::pick_folder(app, &title));
    pick_files(title: String) -> Vec<PathBuf> = Ok(desktop::pick_files(app, &title));
    pick_file(title: String, extension: String) -> Option<PathBuf> =
        Ok(desktop::pick_file(app, &title, &extension));
    is_file(path: PathBuf) -> bool = Ok(path.is_file());
    open_source(path: PathBuf) -> () = desktop::open(source(assistant, &path)?);
    reveal_source(path: PathBuf) -> () = desktop::reveal(&path);
}

/// The page can have the desktop open the owner's notes and attachments, and no other file.
fn source<'a>(assistant: &Assistant, path: &'a Path) -> Result<&'a Path> {
    let attached = |chat: &Chat| chat.scope.iter().any(|place| place == path);
    let known = assistant.is_indexed(path)? || assistant.chats("")?.iter().any(attached);
    known.then_some(path).ok_or_else(|| {
        Error::NotFound(format!("{} is not in a watched folder. Try “Show in folder”.", path.display()))
    })
}
