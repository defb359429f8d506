//! The first stage: keyword and vector search over passages and claims, fused by reciprocal rank.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use memory::{Claim, Filter, Passage, Source};

use super::rank::Rarity;
use super::{Candidate, Reach, RetrievalSettings};
use crate::library::EmbedderFamily;
use crate::wording::question::Question;
use crate::wording::words;
use crate::{Assistant, Result};

type Days = Option<RangeInclusive<Date>>;
type Ranking = Vec<(i64, f32)>;

/// One question, ready for either index.
struct Search<'a> {
    assistant: &'a Assistant,
    settings: &'a RetrievalSettings,
    question: &'a Question,
    /// The embedder's name and the question's vector, unless vectors are turned off.
    vector: Option<(String, Vec<f32>)>,
    family: EmbedderFamily,
    wanted: usize,
}

impl Assistant {
    /// The best of each kind of text, by fused rank within that kind.
    pub(super) fn gather(
        &self,
        question: &Question,
        reach: Reach,
        rarity: &Rarity,
        wanted: usize,
    ) -> Result<Vec<Candidate>> {
        let settings = &self.settings().retrieval;
        let vector = match self.uses_vectors() {
            true => Some((self.embedder_identity()?, self.embed_query(&question.query)?)),
            false => None,
        };
        let (family, wanted) = (self.embedder_family(), wanted.max(settings.reranked));
        let search = Search { assistant: self, settings, question, vector, family, wanted };
        let (indexed, attached) = self.split_scope(reach.scope)?;
        let mut found = Vec::new();
        if attached.is_empty() || !indexed.is_empty() {
            found.extend(search.passages(indexed)?);
        }
        if reach.scope.is_empty() {
            match self.catch_up_vectors() {
                // `compare` embeds the claims that have no stored vector.
                Err(error) if error.code() == crate::ErrorCode::DiskFull => {}
                result => result?,
            }
            found.extend(search.claims()?);
        }
        let mut attachments = Vec::new();
        for file in attached {
            attachments.extend(self.read_passages(&file)?.into_iter().map(Candidate::from_passage));
        }
        found.extend(search.best_of(attachments, rarity));
        let stored: HashSet<_> = found.iter().map(|candidate| candidate.source.text.clone()).collect();
        let at_hand = reach.at_hand.into_iter().rev().filter(|said| !stored.contains(&said.source.text));
        found.extend(search.best_of(at_hand.collect(), rarity));
        search.compare(&mut found)?;
        Ok(found)
    }

    /// One passage of every indexed note that holds all of the question's words, and every such claim.
    pub(crate) fn all_matches(&self, question: &Question, scope: &[PathBuf]) -> Result<Vec<Source>> {
        let limit = self.settings().retrieval.listed_matches;
        let dates = question.days.clone().filter(|_| question.only_those_days);
        let mut claims = Vec::new();
        if scope.is_empty() {
            claims = self.database.claims(&ids(self.database.claims_by_keyword(
                &question.query,
                &times(&dates),
                limit,
            )?))?;
        }
        let filter = Filter { under: scope.to_vec(), dates };
        let passages = self.database.passages_by_keyword(&question.query, &filter, limit as usize)?;
        let passages = self.database.passages(&ids(passages))?.into_iter().map(Candidate::from_passage);
        let mut files = HashSet::new();
        Ok(passages
            .chain(claims.into_iter().map(Candidate::from_claim))
            .filter(|found| question.terms.is_subset(&found.terms) && found.superseded_by().is_none())
            .filter(|found| found.source.path.as_ref().is_none_or(|path| files.insert(path.clone())))
            .map(|found| Source { score: 0.0, ..found.source })
            .collect())
    }

    pub(super) fn rarity(&self, query: &str) -> Result<Rarity> {
        let (words, terms): (Vec<_>, Vec<_>) =
            words::words(query).filter_map(|word| Some((word, words::term(word)?))).unzip();
        let (texts, counts) = self.database.word_counts(&words)?;
        Ok(Rarity::new(texts, terms.into_iter().zip(counts)))
    }

    /// The places that the index covers, and the files that have to be read now.
    fn split_scope(&self, scope: &[PathBuf]) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let (mut indexed, mut attached) = (Vec::new(), Vec::new());
        for place in scope {
            let known = place.is_dir() || !self.database.passages_of_file(place)?.is_empty();
            if known { &mut indexed } else { &mut attached }.push(place.clone());
        }
        Ok((indexed, attached))
    }
}

impl Search<'_> {
    fn passages(&self, under: Vec<PathBuf>) -> Result<Vec<Candidate>> {
        let database = &self.assistant.database;
        let filter = |dates: &Days| Filter { under: under.clone(), dates: dates.clone() };
        let fused = self.fuse(
            |days, limit| database.passages_by_keyword(&self.question.query, &filter(days), limit as usize),
            |embedder, vector, days, limit| {
                database.passages_by_vector(embedder, vector, &filter(days), limit as usize)
            },
        )?;
        let scores: HashMap<_, _> = fused.iter().copied().collect();
        let candidate = |passage: Passage| {
            let similarity = self.stored_similarity(|embedder, vector| {
                database.passage_cosine(embedder, vector, passage.id)
            })?;
            Ok(Candidate { fused: scores[&passage.id], similarity, ..Candidate::from_passage(passage) })
        };
        database.passages(&ids(fused))?.into_iter().map(candidate).collect()
    }

    fn claims(&self) -> Result<Vec<Candidate>> {
        let database = &self.assistant.database;
        let fused = self.fuse(
            |days, limit| database.claims_by_keyword(&self.question.query, &times(days), limit),
            |embedder, vector, days, limit| database.claims_by_vector(embedder, vector, &times(days), limit),
        )?;
        let scores: HashMap<_, _> = fused.iter().copied().collect();
        let mut claims = database.claims(&ids(fused))?;
        // "Call me Bea" shares no word with "What is my name?", only a topic.
        if let Some(topic) = self.question.topic.as_ref().filter(|_| !self.question.only_those_days) {
            let on_topic = database.claims_on(topic, self.wanted as u32)?;
            claims.extend(on_topic.into_iter().filter(|claim| !scores.contains_key(&claim.id)));
        }
        let candidate = |claim: Claim| {
            let similarity =
                self.stored_similarity(|embedder, vector| database.claim_cosine(embedder, vector, claim.id))?;
            let fused = scores.get(&claim.id).copied().unwrap_or_default();
            Ok(Candidate { fused, similarity, ..Candidate::from_claim(claim) })
        };
        claims.into_iter().map(candidate).collect()
    }

    fn stored_similarity(
        &self,
        cosine: impl Fn(&str, &[f32]) -> memory::Result<Option<f32>>,
    ) -> Result<Option<f32>> {
        let Some((embedder, vector)) = &self.vector else { return Ok(None) };
        Ok(cosine(embedder, vector)?.map(|cosine| self.family.similarity(cosine)))
    }

    /// Embeds the few that have no stored vector: attachments, this chat, and notes that still wait for theirs.
    fn compare(&self, found: &mut [Candidate]) -> Result<()> {
        let Some((_, query)) = &self.vector else { return Ok(()) };
        let lacking: Vec<_> = found.iter_mut().filter(|candidate| candidate.similarity.is_none()).collect();
        let texts: Vec<_> = lacking.iter().map(|candidate| candidate.reading.as_str()).collect();
        for (vector, candidate) in self.assistant.embed_passages(&texts)?.iter().zip(lacking) {
            candidate.similarity = Some(self.family.similarity(super::cosine(vector, query)));
        }
        Ok(())
    }

    /// Runs both searches. Days that the question only mentions get lists of their own beside the others.
    fn fuse(
        &self,
        by_keyword: impl Fn(&Days, u32) -> memory::Result<Ranking>,
        by_vector: impl Fn(&str, &[f32], &Days, u32) -> memory::Result<Ranking>,
    ) -> Result<Ranking> {
        let RetrievalSettings { keyword_weight, vector_weight, rank_constant, candidates, .. } =
            *self.settings;
        let limit = candidates.max(u32::try_from(self.wanted).unwrap_or(u32::MAX));
        let mut periods = vec![self.question.days.clone()];
        if self.question.days.is_some() && !self.question.only_those_days {
            periods.push(None);
        }
        let mut lists = Vec::new();
        for days in &periods {
            if keyword_weight > 0.0 {
                lists.push((keyword_weight, by_keyword(days, limit)?));
            }
            if let Some((embedder, vector)) = &self.vector {
                lists.push((vector_weight, by_vector(embedder, vector, days, limit)?));
            }
        }
        let mut fused = reciprocal_rank_fusion(&lists, rank_constant);
        fused.truncate(self.wanted);
        Ok(fused)
    }

    /// Texts outside the index are narrowed down by their words alone, keeping their order among equals.
    fn best_of(&self, mut texts: Vec<Candidate>, rarity: &Rarity) -> Vec<Candidate> {
        texts.iter_mut().for_each(|text| text.fused = rarity.coverage(&text.terms));
        texts.sort_by(|left, right| right.fused.total_cmp(&left.fused));
        texts.truncate(self.wanted);
        texts
    }
}

/// Best first, scaled so that first place in every list that found anything scores 1.
fn reciprocal_rank_fusion(lists: &[(f32, Ranking)], constant: f32) -> Ranking {
    let total: f32 = lists.iter().filter(|(_, list)| !list.is_empty()).map(|(weight, _)| weight).sum();
    let mut scores = HashMap::<i64, f32>::new();
    for (weight, list) in lists {
        for (rank, (id, _)) in list.iter().enumerate() {
            *scores.entry(*id).or_default() += weight / total * constant / (constant + rank as f32);
        }
    }
    let mut fused: Ranking = scores.into_iter().collect();
    fused.sort_by(|left, right| right.1.total_cmp(&left.1).then(right.0.cmp(&left.0)));
    fused
}

fn ids(ranking: Ranking) -> Vec<i64> {
    ranking.into_iter().map(|(id, _)| id).collect()
}

fn times(days: &Days) -> RangeInclusive<Timestamp> {
    let at = |day: &Date, time| {
        Some(day.to_datetime(time).to_zoned_datetime(TimeZone::system()).ok()?.timestamp())
    };
    let start = days.as_ref().and_then(|days| at(days.start(), Time::MIN));
    let end = days.as_ref().and_then(|days| at(days.end(), Time::MAX));
    start.unwrap_or(Timestamp::MIN)..=end.unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn second_in_both_lists_beats_first_in_one() {
        let list = |ids: &[i64]| (1.0, ids.iter().map(|&id| (id, 0.0)).collect());
        let fused = reciprocal_rank_fusion(&[list(&[1, 2]), list(&[3, 2]), list(&[])], 10.0);
        assert_eq!(fused, [(2, 10.0 / 11.0), (3, 0.5), (1, 0.5)]);
    }
}
