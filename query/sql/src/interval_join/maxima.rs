//! A list of values that finds the next large one in logarithmic time, however many small ones come first.

const FAN_OUT: usize = 16;

/// The first level holds the values, and each later one the largest of every `FAN_OUT` below it.
#[derive(Clone)]
pub(super) struct Maxima {
    levels: Vec<Vec<i64>>,
}

impl Maxima {
    pub fn new(values: Vec<i64>) -> Self {
        let mut levels = vec![values];
        while let Some(top) = levels.last().filter(|top| top.len() > FAN_OUT) {
            levels.push(top.chunks(FAN_OUT).map(largest).collect());
        }
        Self { levels }
    }

    /// The first position in `from..end` whose value is `least` or more.
    #[inline]
    pub fn next(&self, from: usize, end: usize, least: i64) -> Option<usize> {
        if from >= end {
            None
        } else if self.levels[0][from] >= least {
            Some(from)
        } else {
            self.search(0, from, end, least)
        }
    }

    fn search(&self, level: usize, from: usize, end: usize, least: i64) -> Option<usize> {
        let scan = |from: usize| {
            let block_end = end.min((from / FAN_OUT + 1) * FAN_OUT);
            (from..block_end).find(|&position| self.levels[level][position] >= least)
        };
        let (next_block, blocks) = (from / FAN_OUT + 1, end.div_ceil(FAN_OUT));
        scan(from).or_else(|| match next_block < blocks {
            true => scan(self.search(level + 1, next_block, blocks, least)? * FAN_OUT),
            false => None,
        })
    }

    /// Makes a value as small as can be, so that searches pass it.
    pub fn retire(&mut self, mut position: usize) {
        let mut value = i64::MIN;
        for level in &mut self.levels {
            if std::mem::replace(&mut level[position], value) == value {
                return;
            }
            position /= FAN_OUT;
            value = largest(&level[position * FAN_OUT..level.len().min((position + 1) * FAN_OUT)]);
        }
    }
}

fn largest(values: &[i64]) -> i64 {
    values.iter().copied().fold(i64::MIN, i64::max)
}
