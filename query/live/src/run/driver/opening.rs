//! Opening the sources, each from where the archive says that it had got to.

use std::sync::Arc;

use markhive_archive::Archive;
use markhive_engine::{IngestOptions, options_for_append};
use markhive_files::ReadOptions;
use markhive_types::{Context, Result};

use super::binding::Prelude;
use super::{Driver, Intake};
use crate::archive::{Keeper, Notices, Stored};
use crate::run::log::Log;
use crate::run::machine::Machine;
use crate::run::output::Output;
use crate::run::{Aside, Columns, Rules, WatchOptions, share_of};
use crate::sources::{Kind, Reader};

impl<'a> Driver<'a> {
    fn new(machine: Machine<'a>, archive: Option<&'a Archive>, options: &'a WatchOptions) -> Result<Self> {
        let lanes = machine.names.len();
        Ok(Self {
            machine,
            options,
            archive,
            intakes: (0..lanes).map(|_| Intake::default()).collect(),
            known: vec![Columns::declared(&ReadOptions::default()); lanes],
            prelude: Some(Prelude::default()),
            keeper: None,
            history: None,
            had_pending: false,
            idle: options.idle()?,
            timers: &Vec::new,
            has_explained_waiting: false,
        })
    }

    /// For rows that come from the archive, and so are not stored again.
    pub fn on_readers(
        machine: Machine<'a>,
        readers: Vec<Reader>,
        archive: &'a Archive,
        options: &'a WatchOptions,
    ) -> Result<Self> {
        let mut driver = Self::new(machine, Some(archive), options)?;
        driver.intakes.iter_mut().zip(readers).for_each(|(intake, reader)| intake.reader = Some(reader));
        Ok(driver)
    }

    pub fn on_sources(
        Rules { bind, timers, .. }: Rules<'a>,
        archive: Option<&'a Archive>,
        options: &'a WatchOptions,
        output: Output<'a>,
        context: &Context,
    ) -> Result<Self> {
        let mut names: Vec<_> = options.sources.iter().map(|source| source.name.clone()).collect();
        names.sort();
        let (keeper, checkpoint) = archive.map(|archive| Keeper::open(archive, &names, context)).transpose()?.unzip();
        if let Some(keeper) = &keeper {
            names = keeper.lanes.iter().map(|lane| lane.stream.clone()).collect();
        }
        let checkpoint = checkpoint.flatten();
        let aside = Aside::new(options, names.len(), checkpoint.is_some(), context)?;
        let mut driver =
            Self { keeper, timers, ..Self::new(Machine::new(bind, names, output, aside, context), archive, options)? };
        for (intake, &bookmark) in driver.intakes.iter_mut().zip(checkpoint.iter().flat_map(|it| &it.bookmarks)) {
            intake.bookmark = bookmark;
        }
        (0..driver.intakes.len()).try_for_each(|lane| driver.open(lane, context))?;
        driver.history = (archive.is_none() && driver.intakes.iter().any(Intake::is_live)).then(Log::default);
        if let Some(mut checkpoint) = checkpoint {
            driver.had_pending = !checkpoint.pending.is_empty();
            checkpoint.pending.drain(..).try_for_each(|delivery| driver.machine.output.outbox.send(delivery))?;
            driver.prelude = Some(Prelude::after(checkpoint));
        }
        Ok(driver)
    }

    fn open(&mut self, lane: usize, context: &Context) -> Result<()> {
        let (name, options) = (&self.machine.names[lane], self.options);
        let stored = self.archive.map(|archive| Stored::open_if_there(archive, name)).transpose()?.flatten();
        let Some(source) = options.sources.iter().find(|source| source.name == *name) else {
            self.known[lane] = stored.map_or(self.known[lane].clone(), |stored| stored.columns);
            return Ok(());
        };
        let mut read = options.read_options(source);
        if let Some((archive, keeper)) = self.archive.zip(self.keeper.as_mut()) {
            keeper.text[lane] = options.text_columns(source);
            let appending = IngestOptions { read, text: keeper.text[lane].clone(), ..IngestOptions::default() };
            read = options_for_append(archive, name, &appending, context)?;
        }
        self.known[lane] = stored.map_or_else(|| Columns::declared(&read), |stored| stored.columns);
        let prefix = if options.sources.len() > 1 { format!("{name}: ") } else { String::new() };
        let own = share_of(context, options.sources.len())?.with_observer(Arc::new(Notices(context.clone(), prefix)));
        let saved = self.keeper.is_some().then_some(self.intakes[lane].bookmark.position);
        let reader = Reader::open(&source.file, read, saved, options, &mut self.machine.aside, &own)?;
        if let Some(taken @ 1..) = self.keeper.as_ref().map(|keeper| keeper.lanes[lane].rows) {
            let rows = if taken == 1 { "1 row".to_owned() } else { format!("{taken} rows") };
            let advice = if reader.kind == Kind::Pipe { ", so the pipe should go on from the next" } else { "" };
            context.notice(format_args!("resuming `{name}` after {rows}{advice}"));
        }
        self.intakes[lane].reader = Some(reader);
        Ok(())
    }
}
