//! Times what the owner waits for, through the API that both programs use.
//!
//! Usage: `waits HOME QUESTIONS`. The home is a scratch one that has indexed a folder and not yet learned it.
//! `QUESTIONS` has one about that folder on each line.

use std::error::Error;
use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};
use std::thread::sleep;
use std::time::{Duration, Instant};

use assistant::chat::OnText;
use assistant::{Activity, Assistant, Event, LearningEvent};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

/// The seconds from asking to each token of the reply.
fn stream<T>(ask: impl FnOnce(OnText) -> assistant::Result<T>) -> Result<(Vec<f64>, T)> {
    let (began, mut times) = (Instant::now(), Vec::new());
    let reply = ask(&mut |piece| {
        times.extend((!piece.is_empty()).then(|| began.elapsed().as_secs_f64()));
        ControlFlow::Continue(())
    })?;
    Ok((times, reply))
}

fn report(what: &str, mut seconds: Vec<f64>) {
    seconds.sort_by(f64::total_cmp);
    if let Some(longest) = seconds.last() {
        println!(
            "{what}: median {:.3} s, longest {longest:.3} s, of {}",
            seconds[seconds.len() / 2],
            seconds.len()
        );
    }
}

fn cited_answers(assistant: &Assistant, questions: &str) -> Result {
    let (mut waits, mut tokens, mut seconds) = (Vec::new(), 0, 0.0);
    for question in questions.lines() {
        let (times, answer) = stream(|on_text| assistant.ask(question, on_text))?;
        // The first piece may be an opening that is shown before the prompt is read.
        if let ([_, first, .., last], false) = (&times[..], answer.grounds.sources.is_empty()) {
            waits.push(*first);
            (tokens, seconds) = (tokens + times.len() - 2, seconds + last - first);
        }
    }
    report("First word of a cited answer", waits);
    println!("Writing those answers: {:.1} tokens a second", tokens as f64 / seconds);
    Ok(())
}

fn first_word(assistant: &Assistant, chat: &str, turn: usize) -> Result<f64> {
    let request = format!("Write a verse about the number {turn}.");
    let (times, _) = stream(|on_text| assistant.send(chat, &request, on_text))?;
    Ok(*times.first().ok_or("The reply was empty.")?)
}

fn while_learning(assistant: &Arc<Assistant>, chat: &str) -> Result {
    let (sender, activities) = mpsc::channel();
    assistant.subscribe(move |event| {
        if let Event::Learning(LearningEvent::Activity { activity }) = event {
            sender.send(*activity).ok();
        }
    });
    let is_reading = |activity: &Activity| matches!(activity, Activity::Reading { done: 1.., .. });
    let interrupt = |action: &dyn Fn() -> Result| -> Result<f64> {
        activities.iter().find(is_reading);
        // So that it lands inside a step.
        sleep(Duration::from_millis(700));
        activities.try_iter().count();
        let began = Instant::now();
        action()?;
        activities.iter().find(|activity| matches!(activity, Activity::Idle));
        Ok(began.elapsed().as_secs_f64())
    };
    let switch = |on: &str| -> Result { Ok(assistant.set_setting_text("learning.enabled", on).map(drop)?) };
    switch("true")?;
    assistant.start_background()?;
    activities.iter().find(is_reading);
    let turns = (11..16).map(|turn| {
        sleep(Duration::from_millis(1300));
        first_word(assistant, chat, turn)
    });
    report("First word while it learns", turns.collect::<Result<_>>()?);
    let first = assistant.snapshots()?.swap_remove(0).id;
    report("Rolling back", vec![interrupt(&|| Ok(assistant.rollback(Some(&first))?))?]);
    report("Stopping at the switch", vec![interrupt(&|| switch("false"))?]);
    assistant.shutdown();
    Ok(())
}

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result {
    assistant::start_process();
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [home, questions] = &arguments[..] else { return Err("Usage: waits HOME QUESTIONS".into()) };
    let began = Instant::now();
    let assistant =
        Arc::new(Assistant::open(Some(home.into()), &[("chat.reply_tokens".into(), "24".into())])?);
    let chat = assistant.new_chat(false)?.id;
    let opened = began.elapsed().as_secs_f64();
    report("From launch to the first word", vec![opened + first_word(&assistant, &chat, 1)?]);
    let turns = (2..=10).map(|turn| first_word(&assistant, &chat, turn)).collect::<Result<Vec<_>>>()?;
    println!("First word of turns 2 to 10: {turns:.2?}");
    while_learning(&assistant, &chat)?;
    cited_answers(&assistant, &std::fs::read_to_string(questions)?)
}
