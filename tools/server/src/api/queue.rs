//! Gives each query its turn, its share of the memory and its time, and stops it when nobody waits for it.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use markhive::{Context, Error, Result, limits};
use tokio::sync::Semaphore;

use crate::failure::Failure;

/// So many queries run at once, and the others wait.
const TURNS: usize = 4;

pub struct Queue {
    turns: Arc<Semaphore>,
    time_limit: Duration,
    context: Context,
}

/// A connection that closes drops the future that holds this.
struct CancelOnDrop(Context);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

/// A query's part of the server's budget.
pub fn share_of(context: &Context) -> Result<Context> {
    context.clone().with_memory((context.memory() / TURNS).max(limits::LEAST_MEMORY))
}

impl Queue {
    pub fn new(time_limit: Duration, context: &Context) -> Result<Self> {
        Ok(Self { turns: Arc::new(Semaphore::new(TURNS)), time_limit, context: share_of(context)? })
    }

    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(Context) -> Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let context = self.context.for_one_job();
        let _cancel = CancelOnDrop(context.clone());
        let in_turn = async {
            let turn = self.turns.clone().acquire_owned().await;
            // The turn is held until the work has really stopped.
            tokio::task::spawn_blocking(move || (work(context), turn).0).await
        };
        match tokio::time::timeout(self.time_limit, in_turn).await {
            Ok(Ok(outcome)) => Ok(outcome?),
            Ok(Err(panic)) => Err(Error::from(std::io::Error::other(format!("a bug in markhive: {panic}"))).into()),
            Err(_) => {
                let error = Error::limit(format!("the query was stopped at the time limit of {:?}", self.time_limit))
                    .fix("narrow it, run it as a command, or serve with a longer --time-limit");
                Err(Failure::new(StatusCode::GATEWAY_TIMEOUT, "time_limit", error))
            }
        }
    }
}
