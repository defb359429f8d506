//! The gate's arithmetic: paired differences, block by block, against the budgets.

use std::collections::BTreeMap;

use super::{Change, GateSettings, SubjectDrift, Verdict};
use crate::Settings;

/// With fewer blocks than this an error bar means nothing.
pub(super) const ENOUGH_BLOCKS: usize = 3;

const GENERAL_CHAT: &str = "general chat";

/// One held-out block's losses, in nats.
#[derive(Debug, Clone)]
pub(super) struct Scored {
    pub subject: String,
    /// Whether the candidate read this subject.
    pub read: bool,
    /// Whether it was held out of the very text that the candidate read.
    pub fresh: bool,
    pub bytes: usize,
    pub reference: f64,
    pub parent: f64,
    pub candidate: f64,
}

/// The mean per byte, so that a short block counts for no more than its length, and its standard error.
fn paired(blocks: &[&Scored], difference: impl Fn(&Scored) -> f64) -> Option<Change> {
    let (count, bytes) = (blocks.len() as f64, blocks.iter().map(|block| block.bytes as f64).sum::<f64>());
    let value = blocks.iter().map(|block| difference(block)).sum::<f64>() / bytes;
    let scatter: f64 =
        blocks.iter().map(|block| (difference(block) - value * block.bytes as f64).powi(2)).sum();
    (blocks.len() >= ENOUGH_BLOCKS)
        .then(|| Change { value, error: (scatter * count / (count - 1.0)).sqrt() / bytes })
}

pub(super) fn by_subject(blocks: &[Scored]) -> BTreeMap<&str, Vec<&Scored>> {
    let mut subjects: BTreeMap<_, Vec<_>> = BTreeMap::new();
    blocks.iter().for_each(|block| subjects.entry(block.subject.as_str()).or_default().push(block));
    subjects
}

pub(super) fn broken() -> Verdict {
    let reason =
        "Rejected: learning broke the model, so that its loss is no longer a number. Use a lower rate.";
    Verdict { reason: reason.into(), ..Verdict::default() }
}

pub(super) const NOTHING_HELD_OUT: &str =
    "Not saved: there is too little text to hold some out and check on it. Give it more to read.";

/// The drifts that the budgets apply to.
struct Drifts {
    /// On the subjects that were not read.
    unread: Option<Change>,
    /// What `mean_budget` applies to: `unread`, or all subjects for a young model or where nothing is unread.
    mean: Change,
    subjects: Vec<SubjectDrift>,
}

/// `None` if there are too few blocks for a mean.
fn measure_drifts(blocks: &[Scored], young: bool) -> Option<Drifts> {
    let drift_of = |blocks: &[&Scored]| paired(blocks, |block| block.candidate - block.reference);
    let unread = drift_of(&blocks.iter().filter(|block| !block.read).collect::<Vec<_>>());
    // Noise predicts noise: a source must not hide the harm it does to a subject behind blocks of its own.
    let mut witnesses = by_subject(blocks);
    for blocks in witnesses
        .values_mut()
        .filter(|blocks| blocks.iter().filter(|block| !block.fresh).count() >= ENOUGH_BLOCKS)
    {
        blocks.retain(|block| !block.fresh);
    }

    let small: Vec<_> = witnesses
        .extract_if(.., |_, blocks| blocks.len() < ENOUGH_BLOCKS)
        .flat_map(|(_, blocks)| blocks)
        .collect();
    witnesses.insert("your smaller subjects", small);
    let mean =
        unread.filter(|_| !young).or(drift_of(&witnesses.values().flatten().copied().collect::<Vec<_>>()))?;
    let subjects = witnesses
        .into_iter()
        .filter_map(|(subject, blocks)| {
            Some(SubjectDrift { subject: subject.into(), drift: drift_of(&blocks)? })
        })
        .collect();
    Some(Drifts { unread, mean, subjects })
}

/// Whether more blocks could change the verdict: a drift is within two standard errors of its budget, on either
/// side, and none is further over than that.
pub(super) fn is_inconclusive(blocks: &[Scored], budgets: &GateSettings, young: bool) -> bool {
    let Some(Drifts { mean, subjects, .. }) = measure_drifts(blocks, young) else { return false };
    let subjects = subjects.iter().filter(|_| !young).map(|subject| (subject.drift, budgets.subject_budget));
    let drifts: Vec<_> = subjects.chain([(mean, budgets.mean_budget)]).collect();
    drifts.iter().any(|(drift, budget)| drift.value + 2.0 * drift.error > *budget)
        && drifts.iter().all(|(drift, budget)| drift.value - 2.0 * drift.error <= *budget)
}

/// Rejects any drift over its budget, whatever its standard error. A `young` model changes everywhere at once,
/// and is judged on the mean of all subjects alone.
pub(super) fn judge(blocks: &[Scored], budgets: &GateSettings, young: bool) -> Verdict {
    if blocks.iter().any(|block| !block.candidate.is_finite()) {
        return broken();
    }
    let Some(Drifts { unread: drift, mean, subjects }) = measure_drifts(blocks, young) else {
        return Verdict { reason: NOTHING_HELD_OUT.into(), ..Verdict::default() };
    };
    let read: Vec<_> = blocks.iter().filter(|block| block.read).collect();
    let refusal = |what: &str, drift: Change, budget: f64| {
        format!(
            "Rejected: the model got worse at {what}, by {:.4} nats per byte where {budget} is allowed. A lower \
             rate may pass.",
            drift.value
        )
    };
    let harmed = subjects.iter().filter(|subject| !young && subject.drift.value > budgets.subject_budget);
    let refused = match harmed.max_by(|a, b| a.drift.value.total_cmp(&b.drift.value)) {
        _ if mean.value > budgets.mean_budget => {
            Some(refusal("text that it has never been trained on", mean, budgets.mean_budget))
        }
        Some(worst) => Some(refusal(&worst.subject, worst.drift, budgets.subject_budget)),
        None => None,
    };
    Verdict {
        accepted: refused.is_none(),
        reason: refused.unwrap_or_else(|| "Accepted: drift on held-out text is within its budget.".into()),
        gain: paired(&read, |block| block.parent - block.candidate),
        loss_before: paired(&read, |block| block.parent).map(|loss| loss.value),
        drift,
        subjects,
        ..Verdict::default()
    }
}

/// The first half of a tuned candidate's verdict: it must improve on its own held-out examples.
pub(super) fn judge_examples(examples: &[Scored]) -> Verdict {
    let examples: Vec<_> = examples.iter().collect();
    let gain = paired(&examples, |example| example.parent - example.candidate);
    if gain.is_some_and(|gain| !gain.value.is_finite()) {
        return broken();
    }
    let accepted = gain.is_some_and(|gain| gain.value > 0.0);
    let refusal = "Rejected: the model did not improve on the examples that were held out. Give it more, or \
                   ones that agree with each other.";
    let loss_before = paired(&examples, |example| example.parent).map(|loss| loss.value);
    Verdict {
        accepted,
        reason: if accepted { "" } else { refusal }.into(),
        gain,
        loss_before,
        ..Verdict::default()
    }
}

/// The blocks of a tuned candidate's check in two groups, each with its budgets. How the model talks is what
/// tuning sets out to change, so the general chats are left out of the mean and have a wider budget.
fn split_tuned(
    blocks: &[Scored],
    Settings { gate, tuning, .. }: &Settings,
) -> [(Vec<Scored>, GateSettings); 2] {
    let (chats, others) = blocks.iter().cloned().partition(|block| block.subject == GENERAL_CHAT);
    let with_budgets = |mean_budget, subject_budget| GateSettings { mean_budget, subject_budget, ..*gate };
    [
        (others, with_budgets(tuning.mean_budget, tuning.subject_budget)),
        (chats, with_budgets(f64::INFINITY, tuning.chat_budget)),
    ]
}

pub(super) fn is_tuned_inconclusive(blocks: &[Scored], settings: &Settings) -> bool {
    split_tuned(blocks, settings).iter().any(|(blocks, budgets)| is_inconclusive(blocks, budgets, false))
}

/// The second half: every other subject, under the budgets for tuning.
pub(super) fn judge_tuned(blocks: &[Scored], settings: &Settings) -> Verdict {
    let [mut verdict, talk] =
        split_tuned(blocks, settings).map(|(blocks, budgets)| judge(&blocks, &budgets, false));
    if verdict.accepted && !talk.accepted {
        (verdict.accepted, verdict.reason) = (false, talk.reason);
    }
    verdict.subjects.extend(talk.subjects);
    verdict
}

/// Whether the parent itself would be rejected on these blocks, so that nothing read is to blame.
pub(super) fn is_inherited(blocks: &[Scored], budgets: &GateSettings, young: bool) -> bool {
    let unchanged = |block: &Scored| Scored { candidate: block.parent, ..block.clone() };
    !judge(&blocks.iter().map(unchanged).collect::<Vec<_>>(), budgets, young).accepted
}

/// Whether an accepted snapshot has used so much of a budget that the next should repair it. What tuning
/// changed is the new reference, and needs none.
pub(super) fn needs_repair(verdict: &Verdict, budgets: &GateSettings) -> bool {
    let near = |drift: Change, budget: f64| drift.value > budgets.repair_above * budget;
    verdict.tuning.is_none()
        && (verdict.drift.is_some_and(|drift| near(drift, budgets.mean_budget))
            || verdict.subjects.iter().any(|subject| near(subject.drift, budgets.subject_budget)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Blocks of 100 bytes, each given as its rise per byte over its parent.
    fn subject(name: &str, read: bool, inherited: f64, rises: &[f64]) -> Vec<Scored> {
        let parent = 100.0 + 100.0 * inherited;
        let block = |rise: &f64| Scored {
            subject: name.into(),
            read,
            fresh: false,
            bytes: 100,
            reference: 100.0,
            parent,
            candidate: parent + 100.0 * rise,
        };
        rises.iter().map(block).collect()
    }

    fn verdict(subjects: &[Vec<Scored>]) -> Verdict {
        judge(&subjects.concat(), &crate::learning::defaults().gate, false)
    }

    #[test]
    fn gain_and_drift_are_paired_means_with_their_errors() {
        let verdict = verdict(&[
            subject("notes", true, 0.0, &[-0.04, -0.05, -0.06]),
            subject("verse", false, 0.0, &[0.002; 4]),
        ]);
        let (gain, drift) = (verdict.gain.unwrap(), verdict.drift.unwrap());
        assert!(verdict.accepted);
        assert!((gain.value - 0.05).abs() < 1e-9 && (gain.error - 0.01 / 3f64.sqrt()).abs() < 1e-9);
        assert!((drift.value - 0.002).abs() < 1e-9 && drift.error < 1e-9);
    }

    #[test]
    fn a_drift_over_its_budget_is_rejected_whatever_its_error() {
        assert!(verdict(&[subject("verse", false, 0.0, &[0.009, 0.009, 0.009])]).accepted);
        for rises in [[0.011, 0.012, 0.013], [-0.03, 0.012, 0.054], [0.0, 0.0, 0.9]] {
            assert!(!verdict(&[subject("verse", false, 0.0, &rises)]).accepted, "{rises:?}");
        }
        let one_subject =
            [subject("verse", false, 0.0, &[0.0, 0.0, 0.1]), subject("science", false, 0.0, &[0.0; 30])];
        assert!(!verdict(&one_subject).accepted);
    }

    #[test]
    fn a_drift_within_two_errors_of_its_budget_needs_more_blocks() {
        let needs_more = |rises: &[f64]| {
            is_inconclusive(&subject("verse", false, 0.0, rises), &crate::learning::defaults().gate, false)
        };
        assert!(needs_more(&[-0.03, 0.012, 0.054]) && needs_more(&[0.0, 0.008, 0.016]));
        assert!(!needs_more(&[0.001, 0.002, 0.003]) && !needs_more(&[0.1, 0.11, 0.12]));
        let harmed =
            [subject("verse", false, 0.0, &[0.0, 0.03, 0.06]), subject("science", false, 0.0, &[0.2; 3])];
        assert!(!is_inconclusive(&harmed.concat(), &crate::learning::defaults().gate, false));
    }

    #[test]
    fn small_rises_cannot_add_up() {
        assert!(!verdict(&[subject("verse", false, 0.009, &[0.002; 3])]).accepted);
    }

    #[test]
    fn drift_that_the_parent_brought_is_told_from_new_drift() {
        let inherited = |before, rise| {
            is_inherited(
                &subject("verse", false, before, &[rise; 3]),
                &crate::learning::defaults().gate,
                false,
            )
        };
        assert!(inherited(0.015, 0.0) && !inherited(0.005, 0.01));
    }

    #[test]
    fn one_harmed_subject_is_named_though_the_mean_is_fine() {
        let verdict =
            verdict(&[subject("verse", false, 0.0, &[0.04; 3]), subject("science", false, 0.0, &[0.0; 30])]);
        assert!(!verdict.accepted && verdict.reason.contains("verse"), "{}", verdict.reason);
    }

    #[test]
    fn a_young_model_is_judged_on_its_mean_alone() {
        let budgets = crate::learning::defaults().gate;
        let traded =
            [subject("notes", true, 0.0, &[-0.5; 3]), subject("verse", false, 0.0, &[0.1; 3])].concat();
        assert!(judge(&traded, &budgets, true).accepted && !judge(&traded, &budgets, false).accepted);
        assert!(!judge(&subject("notes", true, 0.0, &[0.02; 3]), &budgets, true).accepted);
    }

    #[test]
    fn a_source_cannot_vouch_for_itself() {
        let mut blocks = subject("notes", true, 0.0, &[0.05, 0.05, 0.05, -3.0, -3.0]);
        blocks[3..].iter_mut().for_each(|block| block.fresh = true);
        assert!(!verdict(&[blocks, subject("verse", false, 0.0, &[0.0; 3])]).accepted);
    }

    #[test]
    fn tuning_must_improve_on_its_examples() {
        let accepted = |rises: &[f64]| judge_examples(&subject("", true, 0.0, rises)).accepted;
        assert!(accepted(&[-0.1, -0.1, 0.05]));
        assert!(!accepted(&[0.0; 3]) && !accepted(&[-0.1; 2]) && !accepted(&[-0.1, -0.1, f64::NAN]));
    }

    #[test]
    fn tuning_has_budgets_of_its_own_and_the_widest_for_chat() {
        let settings = crate::learning::defaults();
        let (mean, chat) = (settings.tuning.mean_budget, settings.tuning.chat_budget);
        let verdict = |verse, talk| {
            let blocks =
                [subject("verse", false, 0.0, &[verse; 3]), subject(GENERAL_CHAT, false, 0.0, &[talk; 3])];
            judge_tuned(&blocks.concat(), &settings)
        };
        assert!(mean > settings.gate.mean_budget && verdict(0.9 * mean, 0.9 * chat).accepted);
        assert!(!needs_repair(
            &Verdict { tuning: Some(Default::default()), ..verdict(mean, 0.0) },
            &settings.gate
        ));
        assert!(!verdict(1.1 * mean, 0.0).accepted);
        let garbled = verdict(0.0, 1.1 * chat);
        assert!(!garbled.accepted && garbled.reason.contains(GENERAL_CHAT));
    }

    #[test]
    fn nothing_passes_unchecked() {
        assert!(!verdict(&[]).accepted);
        assert!(!verdict(&[subject("verse", false, 0.0, &[0.0, 0.0, f64::NAN])]).accepted);
    }

    #[test]
    fn a_source_too_small_to_split_has_no_gain() {
        let verdict =
            verdict(&[subject("note", true, 0.0, &[-0.5]), subject("verse", false, 0.0, &[0.0; 3])]);
        assert!(verdict.accepted && verdict.gain.is_none());
    }

    #[test]
    fn a_short_block_weighs_by_its_length() {
        let mut blocks = subject("verse", false, 0.0, &[0.0; 3]);
        blocks.push(Scored { bytes: 1, candidate: 101.0, ..blocks[0].clone() });
        assert!((verdict(&[blocks]).drift.unwrap().value - 1.0 / 301.0).abs() < 1e-9);
    }
}
