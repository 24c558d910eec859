//! A parsed query, as tantivy runs it.

use std::sync::Arc;

use markhive_types::Result;
use tantivy::query::{
    AllQuery, BooleanQuery, ConstScoreQuery, EnableScoring, Occur, PhrasePrefixQuery, PhraseQuery, Query, TermQuery,
};
use tantivy::schema::IndexRecordOption;
use tantivy::{ReloadPolicy, Searcher, SegmentReader, Term};

use crate::parse::{Phrase, Tree, parse};
use crate::part::{PartWriter, TEXT, failed, null_term};
use crate::{Scorer, TextIndex};

/// Words, `"phrases"` and `prefixes*`, joined by AND, OR, NOT and parentheses. A null matches no query.
#[derive(Clone, Debug)]
pub struct TextQuery {
    whole: Arc<dyn Query>,
    /// The words and phrases that are looked for, rather than ruled out.
    sought: Arc<[Box<dyn Query>]>,
}

impl TextQuery {
    pub fn parse(text: &str) -> Result<Self> {
        let (tree, mut sought) = (parse(text)?, Vec::new());
        add_sought(&tree, true, &mut sought);
        let nulls = Box::new(TermQuery::new(null_term(), IndexRecordOption::Basic));
        let whole = BooleanQuery::new(vec![(Occur::Must, of_tree(&tree)), (Occur::MustNot, nulls)]);
        Ok(Self { whole: Arc::new(whole), sought: sought.into() })
    }

    /// Whether each text matches, just as an index of them would say.
    pub fn matches<'a>(&self, texts: impl Iterator<Item = Option<&'a str>>) -> Result<Vec<bool>> {
        self.matches_in(&searcher_of(texts)?)
    }

    /// Scores texts by how rare the query's words are in `corpus`.
    pub fn scorer(&self, corpus: &[TextIndex]) -> Result<Scorer> {
        Scorer::new(self.clone(), corpus)
    }

    pub(crate) fn sought(&self) -> &[Box<dyn Query>] {
        &self.sought
    }

    pub(crate) fn matches_in(&self, searcher: &Searcher) -> Result<Vec<bool>> {
        let mut matches = vec![false; searcher.num_docs() as usize];
        let mark = |rows: &[u32]| rows.iter().for_each(|&row| matches[row as usize] = true);
        self.find(searcher.segment_reader(0), mark).map_err(failed)?;
        Ok(matches)
    }

    /// Reports the matching rows of a part, in order.
    pub(crate) fn find(&self, part: &SegmentReader, mut found: impl FnMut(&[u32])) -> tantivy::Result<()> {
        self.whole.weight(EnableScoring::disabled_from_schema(part.schema()))?.for_each_no_score(part, &mut found)
    }
}

/// Indexes `texts` in memory, as one part.
pub(crate) fn searcher_of<'a>(texts: impl Iterator<Item = Option<&'a str>>) -> Result<Searcher> {
    let (index, _) = PartWriter::of(texts)?.finish()?;
    Ok(index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into().map_err(failed)?.searcher())
}

fn of_tree(tree: &Tree) -> Box<dyn Query> {
    match tree {
        Tree::Phrase(phrase) => of_phrase(phrase),
        Tree::Not(_) => of_all(std::slice::from_ref(tree)),
        Tree::All(parts) => of_all(parts),
        Tree::Any(options) => Box::new(BooleanQuery::union(options.iter().map(of_tree).collect())),
    }
}

fn of_all(parts: &[Tree]) -> Box<dyn Query> {
    let clause = |part: &Tree| match part {
        Tree::Not(unwanted) => (Occur::MustNot, of_tree(unwanted)),
        wanted => (Occur::Must, of_tree(wanted)),
    };
    let mut clauses: Vec<_> = parts.iter().map(clause).collect();
    // To tantivy, exclusions alone match nothing.
    if clauses.iter().all(|(occur, _)| *occur == Occur::MustNot) {
        clauses.push((Occur::Must, Box::new(AllQuery)));
    }
    Box::new(BooleanQuery::new(clauses))
}

fn of_phrase(phrase: &Phrase) -> Box<dyn Query> {
    let mut terms: Vec<_> = phrase.words.iter().map(|word| Term::from_field_text(TEXT, word)).collect();
    if phrase.is_prefix {
        // With one word this is a range of terms. tantivy's default would keep only the first 50.
        let mut query = PhrasePrefixQuery::new(terms);
        query.set_max_expansions(u32::MAX);
        Box::new(ConstScoreQuery::new(Box::new(query), 1.0))
    } else if terms.len() == 1 {
        Box::new(TermQuery::new(terms.remove(0), IndexRecordOption::WithFreqs))
    } else {
        Box::new(PhraseQuery::new(terms))
    }
}

fn add_sought(tree: &Tree, is_wanted: bool, sought: &mut Vec<Box<dyn Query>>) {
    match tree {
        Tree::Phrase(phrase) => sought.extend(is_wanted.then(|| of_phrase(phrase))),
        Tree::Not(inner) => add_sought(inner, !is_wanted, sought),
        Tree::All(parts) | Tree::Any(parts) => parts.iter().for_each(|part| add_sought(part, is_wanted, sought)),
    }
}
