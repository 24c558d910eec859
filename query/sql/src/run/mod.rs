//! A plan to rows, for a caller who knows nothing of async.

mod concat;
mod spill;

use std::sync::{Arc, LazyLock};
use std::task::{Context as Waiting, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::StreamExt;
use markhive_engine::Rows;
use markhive_types::{Context, Error, ErrorKind, Result};
use tokio::runtime::{Builder, Runtime};

pub(crate) use concat::ConcatRule;
pub(crate) use spill::Spill;

use crate::errors::unwrap;
use crate::row_patterns::RowPatternExec;
use crate::scan::{ScanExec, renamed};
use crate::views::ViewExec;
use concat::{ConcatExec, keeps_stretches};

/// How long a cancelled query may keep its caller waiting.
const PATIENCE: Duration = Duration::from_millis(20);
const TIMES_TO_WAIT: usize = 50;
/// As large as a main thread's, since expressions are evaluated by recursion.
const STACK_BYTES: usize = 8 << 20;

/// Started by the first query that needs threads.
static RUNTIME: LazyLock<Result<Runtime>> =
    LazyLock::new(|| Ok(Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_time().build()?));

type Replan = Box<dyn FnOnce() -> Result<Arc<dyn ExecutionPlan>, DataFusionError> + Send>;

pub(crate) struct Planned {
    pub plan: Arc<dyn ExecutionPlan>,
    /// The plan's columns, with the names that the result gives them.
    pub schema: SchemaRef,
    pub task: Arc<TaskContext>,
    /// Makes a slower plan that needs less memory.
    pub frugal: Option<Replan>,
}

impl Planned {
    pub fn run(self, context: &Context) -> Result<Running> {
        let reserved = self.task.memory_pool().reserved();
        Ok(Running { batches: Some(self.start(context)?), planned: self, reserved, context: context.clone() })
    }

    fn start(&self, context: &Context) -> Result<Batches> {
        let (plan, task) = (self.plan.clone(), self.task.clone());
        let stream = if runs_on_caller(plan.as_ref()) {
            plan.execute(0, task)
        } else {
            let _entered = RUNTIME.as_ref().map_err(Error::clone)?.enter();
            let is_ordered = plan.output_partitioning().partition_count() == 1 || keeps_stretches(plan.as_ref());
            let plan = if is_ordered { plan } else { Arc::new(CoalescePartitionsExec::new(plan)) };
            // It runs even a lone partition as a task, which leaves this thread free to notice a cancellation.
            ConcatExec::new(plan, None).execute(0, task)
        };
        Ok(Batches { stream: stream.map_err(unwrap)?, context: context.clone() })
    }
}

/// A plan's rows. If it runs out of memory before the first, the frugal plan takes its place.
pub(crate) struct Running {
    pub planned: Planned,
    batches: Option<Batches>,
    /// What other queries held of the memory when this one began.
    reserved: usize,
    context: Context,
}

impl Running {
    pub fn into_rows(self) -> Rows {
        Rows::new(self.planned.schema.clone(), self)
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.batches.as_mut().and_then(Iterator::next).transpose();
        let is_exhausted = batch.as_ref().is_err_and(|error| error.kind() == ErrorKind::Limit);
        let Some(frugal) = self.planned.frugal.take().filter(|_| is_exhausted) else { return batch };
        self.batches = None;
        self.planned.plan = frugal().map_err(unwrap)?;
        // The first plan's tasks give their memory back as they end.
        let pool = self.planned.task.memory_pool();
        (0..TIMES_TO_WAIT).take_while(|_| pool.reserved() > self.reserved).for_each(|_| thread::sleep(PATIENCE));
        self.batches.insert(self.planned.start(&self.context)?).next().transpose()
    }
}

impl Iterator for Running {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.next_batch().transpose()?.and_then(|batch| renamed(batch, &self.planned.schema)))
    }
}

/// A scan of one partition, filtered, searched or solved as it comes, needs no other thread, and checks for cancellation itself.
pub(crate) fn runs_on_caller(plan: &dyn ExecutionPlan) -> bool {
    if plan.is::<FilterExec>() || plan.is::<ProjectionExec>() || plan.is::<RowPatternExec>() || plan.is::<ViewExec>() {
        return runs_on_caller(plan.children()[0].as_ref());
    }
    plan.is::<ScanExec>() && plan.output_partitioning().partition_count() == 1
}

struct Batches {
    stream: SendableRecordBatchStream,
    context: Context,
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let waker = Waker::from(Arc::new(Unpark(thread::current())));
        loop {
            if let Err(cancelled) = self.context.check_cancelled() {
                return Some(Err(cancelled));
            }
            match self.stream.poll_next_unpin(&mut Waiting::from_waker(&waker)) {
                Poll::Ready(batch) => return batch.map(|batch| batch.map_err(unwrap)),
                Poll::Pending => thread::park_timeout(PATIENCE),
            }
        }
    }
}
