//! Steps that come many at a time: from checkpoints, and into blocks.

use markhive_hmm::{Smoothed, Smoother};
use markhive_types::chain::{BLOCK, BlockBuilder, Sheet, StepLists, StepReader};

use crate::twin::random_case;
use crate::{Hmm, Run, assert_near};

/// The steps as they are read back from blocks, and how many went in as sheets.
fn stored_in_sheets(hmm: &Hmm, readings: &[f64], memory: usize) -> Option<(Run, usize)> {
    let (model, mut builder, mut blocks, mut in_sheets) = (hmm.model(), BlockBuilder::default(), Vec::new(), 0);
    let mut make_room = |builder: &mut BlockBuilder| {
        blocks.extend(builder.is_full().then(|| builder.finish()));
        BLOCK - builder.len()
    };
    let horizon = readings.len() as u64;
    let smoothed = Smoother::new(&model, memory).smooth(&hmm.run(readings), None, horizon, &mut |_, steps| {
        match steps {
            Smoothed::Rows(rows) => {
                let (sheet, mut done) = (Sheet::new(rows), 0);
                while done < rows.steps() {
                    let room = make_room(&mut builder);
                    let end = rows.steps().min(done + if sheet.is_some() { room } else { 1 });
                    match &sheet {
                        Some(sheet) => builder.push_sheet(sheet, done..end, rows.matrix),
                        None => builder.push(rows.step(done, &mut StepLists::default())),
                    }
                    done = end;
                }
                in_sheets += sheet.map_or(0, |sheet| sheet.steps());
            }
            Smoothed::Step(step) => {
                make_room(&mut builder);
                builder.push(step);
            }
        }
        Ok(())
    });
    let mut run = Run { log_likelihood: smoothed.ok()?, ..Run::default() };
    for block in blocks.into_iter().chain([builder.finish()]) {
        let read = StepReader::default().read(&block.chain(), |_, step| {
            run.push(hmm.initial.len(), step);
            Ok(())
        });
        read.unwrap();
    }
    Some((run, in_sheets))
}

#[test]
fn sheets_store_what_single_steps_do_in_any_amount_of_memory() {
    let mut in_sheets = 0;
    for seed in 0..200 {
        let (hmm, readings) = random_case(seed);
        let readings = readings.repeat(if seed % 8 == 1 { 20 } else { 3 });
        let Some((whole, count)) = stored_in_sheets(&hmm, &readings, usize::MAX) else { continue };
        let plain = hmm.stored(&readings);
        assert_near(&whole.marginals.concat(), &plain.marginals.concat());
        assert_near(&whole.joints.concat(), &plain.joints.concat());
        assert!(whole.marginals.concat().iter().zip(plain.marginals.concat()).all(|(&a, b)| (a > 0.0) == (b > 0.0)));
        for memory in [0, 200_000] {
            let (pieces, _) = stored_in_sheets(&hmm, &readings, memory).unwrap();
            assert!(pieces.log_likelihood == whole.log_likelihood && pieces.joints == whole.joints);
        }
        in_sheets += count;
    }
    assert!(in_sheets > 30_000, "{in_sheets}");
}
