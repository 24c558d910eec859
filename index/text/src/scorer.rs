//! Relevance, by BM25.

use std::collections::HashMap;

use markhive_types::Result;
use tantivy::query::{Bm25StatisticsProvider, EnableScoring};
use tantivy::schema::Field;
use tantivy::{SegmentReader, Term};

use crate::part::{TEXT, failed, null_term};
use crate::query::searcher_of;
use crate::{TextIndex, TextQuery};

/// Scores texts against one query and one corpus. A text's score does not depend on those scored with it.
#[derive(Clone, Debug)]
pub struct Scorer {
    query: TextQuery,
    corpus: Statistics,
}

/// Counts over the rows of a corpus that are not null.
#[derive(Clone, Debug, Default)]
struct Statistics {
    rows: u64,
    words: u64,
    rows_with: HashMap<Term, u64>,
}

impl Scorer {
    pub(crate) fn new(query: TextQuery, indexes: &[TextIndex]) -> Result<Self> {
        let mut corpus = Statistics::default();
        for sought in query.sought() {
            sought.query_terms(&mut |term, _| corpus.rows_with.extend([(term.clone(), 0)]));
        }
        for index in indexes {
            index.parts()?.iter().try_for_each(|part| corpus.add(part)).map_err(|_| index.damaged())?;
        }
        Ok(Self { query, corpus })
    }

    /// For each text that matches, the sum over the words and phrases that it was asked to have. A prefix counts 1.
    /// The others get 0.
    pub fn scores<'a>(&self, texts: impl Iterator<Item = Option<&'a str>>) -> Result<Vec<f64>> {
        let searcher = searcher_of(texts)?;
        let matches = self.query.matches_in(&searcher)?;
        let mut scores = vec![0.0; matches.len()];
        let mut add =
            |row: u32, score: f32| scores[row as usize] += if matches[row as usize] { score.into() } else { 0.0 };
        // tantivy's own sum goes in an order that depends on the other texts, and so would its last digit.
        for sought in self.query.sought() {
            let weight = sought.weight(EnableScoring::enabled_from_statistics_provider(&self.corpus, &searcher));
            weight.and_then(|weight| weight.for_each(searcher.segment_reader(0), &mut add)).map_err(failed)?;
        }
        Ok(scores)
    }
}

impl Statistics {
    fn add(&mut self, part: &SegmentReader) -> tantivy::Result<()> {
        let (words, null) = (part.inverted_index(TEXT)?, null_term());
        self.rows += u64::from(part.max_doc() - part.inverted_index(null.field())?.doc_freq(&null)?);
        self.words += words.total_num_tokens();
        for (term, rows) in &mut self.rows_with {
            *rows += u64::from(words.doc_freq(term)?);
        }
        Ok(())
    }
}

/// The totals are never 0, so that an empty corpus still has an average length.
impl Bm25StatisticsProvider for Statistics {
    fn total_num_tokens(&self, _: Field) -> tantivy::Result<u64> {
        Ok(self.words.max(1))
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.rows.max(1))
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        Ok(self.rows_with.get(term).copied().unwrap_or(0))
    }
}
