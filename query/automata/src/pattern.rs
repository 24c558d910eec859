//! The pattern tree.

/// A regular expression over steps, each of which is tested by a leaf.
#[derive(Clone, Debug, PartialEq)]
pub enum Pattern<L> {
    Step(L),
    /// The start of a run.
    Start,
    /// The end of a run.
    End,
    Sequence(Vec<Self>),
    Either(Vec<Self>),
    Repeat {
        body: Box<Self>,
        least: usize,
        most: Option<usize>,
        /// Whether fewer repeats are preferred. That matters only where one match is chosen among several.
        is_reluctant: bool,
    },
}

impl<L: Clone> Pattern<L> {
    /// The fewest steps in a match.
    pub fn shortest(&self) -> usize {
        match self {
            Self::Step(_) => 1,
            Self::Start | Self::End => 0,
            Self::Sequence(parts) => parts.iter().map(Self::shortest).fold(0, usize::saturating_add),
            Self::Either(options) => options.iter().map(Self::shortest).min().unwrap_or(0),
            Self::Repeat { body, least, .. } => body.shortest().saturating_mul(*least),
        }
    }

    /// The most steps in a match, if there is a most.
    pub fn longest(&self) -> Option<usize> {
        match self {
            Self::Step(_) => Some(1),
            Self::Start | Self::End => Some(0),
            Self::Sequence(parts) => parts.iter().try_fold(0usize, |sum, part| sum.checked_add(part.longest()?)),
            Self::Either(options) => options.iter().try_fold(0, |most, option| Some(option.longest()?.max(most))),
            Self::Repeat { body, most, .. } => body.longest()?.checked_mul((*most)?),
        }
    }

    pub(crate) fn has_end(&self) -> bool {
        match self {
            Self::End => true,
            Self::Step(_) | Self::Start => false,
            Self::Sequence(parts) | Self::Either(parts) => parts.iter().any(Self::has_end),
            Self::Repeat { body, .. } => body.has_end(),
        }
    }

    /// How many leaves and anchors there are once repeats are written out.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Step(_) | Self::Start | Self::End => 1,
            Self::Sequence(parts) | Self::Either(parts) => parts.iter().map(Self::size).fold(0, usize::saturating_add),
            Self::Repeat { body, least, most, .. } => body.size().saturating_mul(most.unwrap_or(*least).max(1)),
        }
    }

    /// Matches the same sequences, read backwards.
    pub(crate) fn reversed(&self) -> Self {
        match self {
            Self::Step(leaf) => Self::Step(leaf.clone()),
            Self::Start => Self::End,
            Self::End => Self::Start,
            Self::Sequence(parts) => Self::Sequence(parts.iter().rev().map(Self::reversed).collect()),
            Self::Either(options) => Self::Either(options.iter().map(Self::reversed).collect()),
            &Self::Repeat { ref body, least, most, is_reluctant } => {
                Self::Repeat { body: body.reversed().into(), least, most, is_reluctant }
            }
        }
    }

    /// A pattern of bounded length with which every match ends. It may be empty.
    pub(crate) fn ending(&self) -> Self {
        match self {
            _ if self.longest().is_some() => self.clone(),
            Self::Sequence(parts) => {
                let unbounded = parts.iter().rposition(|part| part.longest().is_none()).unwrap_or(0);
                Self::Sequence([parts[unbounded].ending()].into_iter().chain(parts[unbounded + 1..].to_vec()).collect())
            }
            Self::Either(options) => Self::Either(options.iter().map(Self::ending).collect()),
            Self::Repeat { body, least: 1.., .. } => body.ending(),
            _ => Self::Sequence(Vec::new()),
        }
    }

    /// Has matches that end at the same steps, with no upper limit on a leading repeat. A search for `a{3000,}`
    /// follows only its longest attempt, where one for `a{3000}` follows all 3,000.
    pub(crate) fn with_open_start(&self) -> Self {
        match self {
            Self::Sequence(parts) => {
                let mut rest = parts.iter().skip_while(|part| matches!(part, Self::Repeat { least: 0, .. }));
                let first = rest.next().map(Self::with_open_start);
                Self::Sequence(first.into_iter().chain(rest.cloned()).collect())
            }
            Self::Either(options) => Self::Either(options.iter().map(Self::with_open_start).collect()),
            &Self::Repeat { ref body, least, is_reluctant, .. } if least > 0 => {
                Self::Repeat { body: body.clone(), least, most: None, is_reluctant }
            }
            other => other.clone(),
        }
    }
}
