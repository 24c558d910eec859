//! Running rules over stored streams.

use arrow::array::RecordBatch;
use markhive_archive::Archive;
use markhive_files::ReadOptions;
use markhive_types::{Context, Result};

use super::driver::Driver;
use super::log::Step;
use super::machine::Machine;
use super::output::Output;
use super::{Aside, Columns, Rules, WatchOptions, Watched, share_of};
use crate::archive::{Record, Stored, spelled};
use crate::sources::{Kind, Parcel, Reader};

/// Repeats the steps of the watch that stored the streams, if one did. Otherwise it takes their rows in order of time.
pub fn replay<'a>(
    rules: Rules<'a>,
    archive: &'a Archive,
    options: &'a WatchOptions,
    output: Output<'a>,
    context: &Context,
) -> Result<Watched> {
    let stored: Vec<_> = archive.manifest()?.streams.into_keys().collect();
    let spelled = |name: &String| spelled(name, stored.iter());
    let mut names: Vec<_> =
        rules.sources.iter().chain(options.sources.iter().map(|it| &it.name)).map(spelled).collect();
    names.sort();
    names.dedup();
    let records = Record::all_of(archive, &names)?;
    if let [record] = &records[..]
        && names.iter().all(|name| record.lanes.iter().any(|lane| lane.stream == *name))
        && let Some(columns) = columns_if_whole(record, archive)?
    {
        let names: Vec<_> = record.lanes.iter().map(|lane| lane.stream.clone()).collect();
        let aside = Aside::new(options, names.len(), false, context)?;
        let mut machine = Machine::new(rules.bind, names, output, aside, context);
        let outcome = repeat(record, &columns, &mut machine, archive, options);
        let watched = machine.report();
        return outcome.map(|()| watched);
    }
    if !records.is_empty() {
        context.notice(
            "no one watch stored all these rows, or some were dropped, so they are replayed in order of time, and not \
             of arrival",
        );
    }
    let reader = |name: &String| {
        let stored = Stored::open(archive, name)?;
        Reader::spawn(Kind::Finished, share_of(&context.for_one_job(), names.len())?, move |courier, context| {
            let parcel = |rows| Parcel::new(&stored.columns, rows, None);
            courier.deliver(parcel(RecordBatch::new_empty(stored.columns.schema().clone())))?;
            stored.by_time(context)?.try_for_each(|rows| courier.deliver(parcel(rows?)))
        })
    };
    let readers = names.iter().map(reader).collect::<Result<_>>()?;
    let aside = Aside::new(options, names.len(), false, context)?;
    Driver::on_readers(Machine::new(rules.bind, names, output, aside, context), readers, archive, options)?.run()
}

/// The columns of the record's streams, unless one has rows from elsewhere, or has lost some.
fn columns_if_whole(record: &Record, archive: &Archive) -> Result<Option<Vec<Columns>>> {
    let mut all = Vec::new();
    for (number, lane) in record.lanes.iter().enumerate() {
        all.push(match Stored::open_if_there(archive, &lane.stream)? {
            Some(stored) if stored.lacks_rows_of(lane) || stored.has_rows_besides(lane)? => return Ok(None),
            Some(stored) => stored.columns,
            None => {
                let bound = record.checkpoint()?.columns.get(number).cloned();
                bound.unwrap_or_else(|| Columns::declared(&ReadOptions::default()))
            }
        });
    }
    Ok(Some(all))
}

fn repeat(
    record: &Record,
    columns: &[Columns],
    machine: &mut Machine,
    archive: &Archive,
    options: &WatchOptions,
) -> Result<()> {
    let context = &machine.context.clone();
    machine.install(machine.bind(columns)?)?;
    let lateness = options.lateness.zip(machine.clock()).map(|(it, clock)| clock.span(it, "--lateness")).transpose()?;
    machine.sequencer.lateness = lateness.unwrap_or(0);
    let mut take = |step, rows: Option<&RecordBatch>| {
        match step {
            Step::Lateness(_) if lateness.is_some() => {}
            step => machine.take(step, rows)?,
        }
        let appended = &mut machine.output.appended;
        if appended.bytes > context.memory() / 8 { appended.store(archive, context) } else { Ok(()) }
    };
    record.play(archive, &mut take, context)?;
    if !options.keep_open {
        (0..columns.len()).map(Step::Close).chain([Step::End]).try_for_each(|step| take(step, None))?;
    }
    machine.flush()?;
    machine.output.appended.store(archive, context)?;
    machine.output.outbox.drain()
}
