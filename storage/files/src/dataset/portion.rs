//! A dataset's files, dealt out to other processes that must all read them with the same types.

use std::path;

use arrow::array::RecordBatch;
use markhive_types::{Context, IoContext, Result};
use serde::{Deserialize, Serialize};

use super::inputs::Input;
use super::plan::Plan;
use super::rejects::Rejects;
use super::survey::Survey;
use super::{Dataset, Loaded, ReadOptions, Shape};

/// Some consecutive files, and what is known of the columns of all.
#[derive(Clone, Serialize, Deserialize)]
pub struct Portion {
    inputs: Vec<Input>,
    survey: Survey,
}

/// What loading a portion leaves for whoever holds the whole dataset to report.
#[derive(Serialize, Deserialize)]
pub struct Leftovers {
    rejects: Vec<u8>,
    footer: Option<String>,
}

impl Dataset {
    /// The size of the files, unless one is a pipe or is held in memory.
    pub fn bytes_on_disk(&self) -> Option<u64> {
        self.inputs.iter().map(|input| input.is_on_disk().then(|| input.bytes())).sum()
    }

    /// At most `count` portions of about equal size.
    pub fn portions(&self, count: usize) -> Result<Vec<Portion>> {
        let sizes: Vec<_> = self.inputs.iter().map(|input| u128::from(input.bytes().max(1))).collect();
        let (total, mut before, mut latest) = (sizes.iter().sum::<u128>(), 0, None);
        let mut portions: Vec<Portion> = Vec::new();
        for (input, size) in self.inputs.iter().zip(sizes) {
            let share = (before + size / 2) * count as u128 / total;
            before += size;
            // Another process has another working directory. The name stays as it was typed.
            let mut input = input.clone();
            input.path = path::absolute(&input.path).for_path(&input.path)?;
            match portions.last_mut().filter(|_| latest == Some(share)) {
                Some(portion) => portion.inputs.push(input),
                None => portions.push(Portion { inputs: vec![input], survey: self.survey.clone() }),
            }
            latest = Some(share);
        }
        Ok(portions)
    }

    /// `options` are those that the whole was opened with.
    pub fn of_portion(Portion { inputs, survey }: Portion, options: &ReadOptions, context: &Context) -> Result<Self> {
        let plan = Plan::new(&survey, &inputs, options, true)?.into();
        Ok(Self { inputs, options: options.clone(), context: context.clone(), survey, plan, rejected: 0 })
    }

    /// As [`Self::load`], but gives `None` if a guess proves wrong, and reports nothing.
    pub fn load_portion<T>(
        &self,
        consume: impl FnOnce(&Shape, &mut (dyn Iterator<Item = Result<RecordBatch>> + Send)) -> Result<T>,
    ) -> Result<Option<(T, Leftovers)>> {
        let Some(Loaded { consumed, rejects, footer }) = self.try_load(consume)? else { return Ok(None) };
        let rejects = rejects.map_or(Ok(Vec::new()), |rejects| rejects.into_bytes(&self.context));
        Ok(Some((consumed?, Leftovers { rejects: rejects?, footer })))
    }

    /// Looks at every row of a portion.
    pub fn into_surveyed_portion(mut self) -> Result<Portion> {
        self.complete_survey()?;
        Ok(Portion { inputs: self.inputs, survey: self.survey })
    }

    /// Settles the types from all the surveyed portions, in order.
    pub fn settle_portions(&mut self, portions: Vec<Portion>) -> Result<()> {
        (self.survey, self.inputs) = self.survey.join(portions.into_iter().map(|own| (own.survey, own.inputs)))?;
        self.plan = Plan::new(&self.survey, &self.inputs, &self.options, true)?.into();
        Ok(())
    }

    /// Writes the rejects and gives the notices, once every portion is loaded.
    pub fn conclude_portions(&mut self, leftovers: Vec<Leftovers>) -> Result<()> {
        let mut rejects = Rejects::new()?;
        leftovers.iter().try_for_each(|own| rejects.absorb(&own.rejects))?;
        self.conclude(Ok(()), Some(rejects), leftovers.into_iter().find_map(|own| own.footer))
    }
}

/// Arrow's own spelling will do, since both processes have the same markhive.
pub(super) mod type_as_text {
    use arrow::datatypes::DataType;
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

    pub fn serialize<S: Serializer>(kind: &Option<DataType>, to: S) -> Result<S::Ok, S::Error> {
        kind.as_ref().map(DataType::to_string).serialize(to)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<DataType>, D::Error> {
        Option::<String>::deserialize(from)?.map(|text| text.parse().map_err(de::Error::custom)).transpose()
    }
}
